//! What the macros accept, and what they say when they refuse.
//!
//! Each file in `fail/PART` makes one mistake. Its `.stderr` holds the whole message, and each of
//! its `//~ text` comments states something that the message must say, so that writing the
//! `.stderr` again (`TRYBUILD=overwrite`) cannot hide a regression.

use std::fs;
use std::path::Path;

/// Builds every file in `fail/{part}` and `pass/{part}`, and panics unless each does as its folder says.
pub fn check(part: &str) {
    let cases = trybuild::TestCases::new();
    cases.compile_fail(format!("fail/{part}/*.rs"));
    cases.pass(format!("pass/{part}/*.rs"));
    drop(cases);

    let folder = fs::read_dir(Path::new("fail").join(part))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    for case in folder.filter(|path| path.extension().is_some_and(|extension| extension == "rs")) {
        let source = fs::read_to_string(&case).unwrap();
        let stderr = fs::read_to_string(case.with_extension("stderr")).unwrap();
        // The message quotes the source, comments and all.
        let message: String = stderr
            .lines()
            .flat_map(|line| [line.split("//~").next().unwrap_or(line), "\n"])
            .collect();
        let expected: Vec<_> = source
            .lines()
            .filter_map(|line| Some(line.split_once("//~")?.1.trim()))
            .collect();
        assert!(
            !expected.is_empty(),
            "{} has no `//~` comment",
            case.display()
        );
        for text in expected {
            assert!(
                message.contains(text),
                "{} does not say {text:?}:\n{stderr}",
                case.display()
            );
        }
    }
}
