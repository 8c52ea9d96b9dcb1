//! Saying what is wrong with an option in our own words, and not in those of the parsing library.

use darling::FromMeta;
use darling::ast::NestedMeta;
use syn::Meta;

use super::Errors;

/// How the messages of darling, syn and the standard library's number parsers start.
const FOREIGN: [&str; 14] = [
    "Unexpected",
    "Unknown",
    "Missing field",
    "Duplicate field",
    "Too few",
    "Too many",
    "Unable to",
    "Unsupported",
    "unexpected token",
    "expected `",
    "expected identifier",
    "invalid digit",
    "number too",
    "cannot parse",
];

/// How an option is written.
fn example(option: &str) -> Option<String> {
    let value = match option {
        "json" | "default" | "ignore_case" | "words" | "created" | "updated" | "allow_failure"
        | "overlap" => {
            return Some(format!("alone, as `{option}`"));
        }
        "name" | "rename" | "queue" => "\"text\"",
        "id" | "key" | "list_by" | "unique" => "\"field\"",
        "exclude" | "index" => "[\"a\", \"b\"]",
        "composite" => "[(\"a\", \"b\")]",
        "ttl" | "missing_ttl" | "failed_ttl" | "timeout" | "delay" | "backoff" | "every" => {
            "\"10s\""
        }
        "cron" => "\"0 2 * * *\"",
        "zone" => "\"Europe/Oslo\"",
        "retries" | "version" | "shards" | "near" => {
            return Some(format!("with a whole number, as in `{option} = 3`"));
        }
        "validate" | "before_save" | "crate" => {
            return Some(format!("with a path, as in `{option} = some::path`"));
        }
        _ => return None,
    };
    Some(format!("with a literal, as in `{option} = {value}`"))
}

/// The error of reading `meta`, reworded if it is not ours.
pub(super) fn reword(error: darling::Error, meta: &Meta) -> syn::Error {
    let (option, text) = (
        darling::util::path_to_string(meta.path()),
        error.to_string(),
    );
    if !FOREIGN.iter().any(|start| text.starts_with(start)) && error.len() == 1 {
        return error.with_span(meta).into();
    }
    if text.starts_with(&format!("Unknown field: `{option}`")) {
        let hint = match text.split_once("Did you mean") {
            Some((_, nearest)) => format!("; did you mean{nearest}"),
            None => text
                .split_once("Available values:")
                .map(|(_, all)| format!("; the options are{all}"))
                .unwrap_or_default(),
        };
        return syn::Error::new_spanned(meta.path(), format!("no option `{option}`{hint}"));
    }
    let form = example(&option)
        .unwrap_or_else(|| "otherwise; the macro's documentation has its forms".to_owned());
    syn::Error::new_spanned(meta, format!("`{option}` is written {form}"))
}

/// Reads options into a struct that derives `FromMeta`, and reports and leaves out each that is wrong.
pub(crate) fn read_struct<T: FromMeta + Default>(items: Vec<NestedMeta>, errors: &mut Errors) -> T {
    let mut good = Vec::new();
    for item in items {
        let NestedMeta::Meta(meta) = item.clone() else {
            errors.at(&item, "expected an option, as in `name = value`");
            continue;
        };
        good.push(item);
        if let Err(error) = T::from_list(&good) {
            good.pop();
            match error.to_string().starts_with("Duplicate field") {
                true => errors.at(meta.path(), "this option is given twice; keep one"),
                false => errors.push(reword(error, &meta)),
            }
        }
    }
    T::from_list(&good).unwrap_or_default()
}
