//! Joining a script to the files that it includes, less what it does not use.

use std::collections::{HashMap, HashSet};

use super::Constant;

/// Every Lua file of the crate with its path under `src`, as the build script lists them.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/lua_files.rs"));

/// A linked script.
pub(crate) struct Program(Vec<Statement>);

/// A top-level statement, without the comments on lines of their own.
struct Statement {
    text: String,
    /// Whether it is left out when nothing after it uses a name that it declares.
    optional: bool,
}

/// Links the script at `path`, after the constants and the files of the `prelude`.
pub(crate) fn link<'a>(
    constants: impl IntoIterator<Item = &'a Constant>,
    prelude: impl IntoIterator<Item = &'a str>,
    path: &'a str,
) -> Program {
    let mut linker = Linker::new(FILES);
    for constant in constants {
        linker.add(&constant.to_string(), true);
    }
    prelude.into_iter().for_each(|file| linker.include(file));
    linker.add(linker.read(path), false);
    linker.finish()
}

struct Linker<'a> {
    files: &'a [(&'a str, &'a str)],
    included: HashSet<String>,
    statements: Vec<Statement>,
}

impl<'a> Linker<'a> {
    fn new(files: &'a [(&'a str, &'a str)]) -> Self {
        Self {
            files,
            included: HashSet::new(),
            statements: Vec::new(),
        }
    }

    /// It panics on a wrong path, which the script's own test finds.
    fn read(&self, path: &str) -> &'a str {
        let file = self.files.iter().find(|(known, _)| *known == path);
        file.unwrap_or_else(|| panic!("there is no Lua file src/{path}"))
            .1
    }

    fn include(&mut self, path: &str) {
        if self.included.insert(path.to_owned()) {
            self.add(self.read(path), true);
        }
    }

    fn add(&mut self, source: &str, is_library: bool) {
        for line in source.lines() {
            if let Some(path) = line.strip_prefix("-- include ") {
                self.include(path.trim());
            } else if line.trim().is_empty() || line.trim_start().starts_with("--") {
                continue;
            } else if let Some(last) = self.statements.last_mut().filter(|_| is_continuation(line))
            {
                last.text.extend(["\n", line]);
            } else {
                self.statements.push(Statement {
                    text: line.to_owned(),
                    optional: is_library && line.starts_with("local "),
                });
            }
        }
    }

    /// A local is seen only by what follows it, so one pass from the end finds all that is used.
    fn finish(self) -> Program {
        let (mut used, mut kept) = (HashSet::new(), Vec::new());
        for statement in self.statements.into_iter().rev() {
            if !statement.optional || declared(&statement.text).any(|name| used.contains(name)) {
                used.extend(statement.text.lines().flat_map(names).map(str::to_owned));
                kept.push(statement);
            }
        }
        kept.reverse();
        Program(kept)
    }
}

impl Program {
    /// The source, with each constant's value in place of its name. A function that used the name
    /// would cost the server an upvalue at every call.
    pub(crate) fn source(&self) -> String {
        let (mut constants, mut source) = (HashMap::new(), String::new());
        for statement in &self.0 {
            if let Some((name, value)) = as_constant(&statement.text) {
                constants.insert(name, value);
                continue;
            }
            for line in statement.text.lines() {
                let mut copied = 0;
                for name in names(line) {
                    if let Some(value) = constants.get(name) {
                        let at = name.as_ptr().addr() - line.as_ptr().addr();
                        source.extend([&line[copied..at], "(", value, ")"]);
                        copied = at + name.len();
                    }
                }
                source.extend([&line[copied..], "\n"]);
            }
        }
        source
    }

    /// The source, in which luacheck does not report a library's local as unused or unread. One is kept
    /// whenever its name occurs, even as the key of a table.
    #[cfg(test)]
    pub(crate) fn source_for_luacheck(&self) -> String {
        let annotate = |Statement { text, optional }: &Statement| {
            let note = if *optional {
                " -- luacheck: ignore 211 231\n"
            } else {
                "\n"
            };
            format!("{text}\n").replacen('\n', note, 1)
        };
        self.0.iter().map(annotate).collect()
    }
}

/// The name and the value in `local NAME = 'text'` or `local NAME = 12`.
fn as_constant(statement: &str) -> Option<(&str, &str)> {
    let (name, value) = statement.strip_prefix("local ")?.split_once(" = ")?;
    let is_text = value.starts_with('\'') && value[1..].find('\'') == Some(value.len() - 2);
    let is_capitals = name.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    (is_capitals && (is_text || value.parse::<u64>().is_ok())).then_some((name, value))
}

fn is_continuation(line: &str) -> bool {
    let first_word = line.split(|c| !is_name_char(c)).next();
    line.starts_with([' ', '}', ')'])
        || matches!(first_word, Some("end" | "else" | "elseif" | "until"))
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The names that a `local` statement declares.
fn declared(statement: &str) -> impl Iterator<Item = &str> {
    let head = statement.split(['=', '(', '\n']).next().unwrap_or_default();
    names(head).filter(|name| !matches!(*name, "local" | "function"))
}

/// The words of a line that may be variables: not those in a comment or in quotes, nor fields.
fn names(mut line: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        loop {
            let word_end = |text: &str| text.find(|c| !is_name_char(c)).unwrap_or(text.len());
            let skipped = match line.chars().next()? {
                '-' if line.starts_with("--") => return None,
                '.' if line.starts_with("..") => 2,
                '.' | ':' => 1 + word_end(&line[1..]),
                quote @ ('\'' | '"') => {
                    let mut escaped = false;
                    let closes = |c| {
                        let closes = c == quote && !escaped;
                        escaped = c == '\\' && !escaped;
                        closes
                    };
                    line[1..].find(closes).map_or(line.len(), |at| at + 2)
                }
                first if is_name_char(first) => {
                    let word;
                    (word, line) = line.split_at(word_end(line));
                    return Some(word);
                }
                other => other.len_utf8(),
            };
            line = &line[skipped..];
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIBRARY: &[(&str, &str)] = &[
        (
            "a.lua",
            "-- About a.\nlocal one, two = 1, 2\nlocal function a()\n  return two\nend\n",
        ),
        (
            "b.lua",
            "-- include a.lua\nlocal function b()\n  return a()\nend\nlocal c = {\n  1,\n}\n",
        ),
    ];

    fn linked(script: &str) -> String {
        let mut linker = Linker::new(LIBRARY);
        linker.add(script, false);
        linker.finish().source()
    }

    #[test]
    fn a_script_gets_what_it_uses_once_and_in_order() {
        assert_eq!(
            linked("-- include b.lua\n-- include a.lua\nlocal unused\nreturn 'x' ..b()"),
            "local one, two = 1, 2\nlocal function a()\n  return two\nend\n\
             local function b()\n  return a()\nend\nlocal unused\nreturn 'x' ..b()\n"
        );
    }

    #[test]
    fn a_field_a_string_or_a_comment_uses_nothing() {
        let script = "return x.a, x:b(), 'c \\' a', \"b\" -- c\n";
        assert_eq!(linked(&format!("-- include b.lua\n{script}")), script);
    }

    #[test]
    fn a_constant_gives_way_to_its_value() {
        let script = "local MOST = 12\nlocal KIND = 'a'\nreturn #KIND + MOST, x.MOST, 'MOST'";
        assert_eq!(linked(script), "return #('a') + (12), x.MOST, 'MOST'\n");
    }

    #[test]
    fn a_constant_holds_any_bytes() {
        let constant = Constant::bytes("MARK", b"a'\\\x019");
        assert_eq!(constant.to_string(), r"local MARK = 'a\039\092\0019'");
    }
}
