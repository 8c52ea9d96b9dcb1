//! The rules that relate a model's options to its fields. Types are left to rustc.

use syn::ext::IdentExt;
use syn::{Ident, LitStr};

use super::parse::{Declared, Field, Options};
use crate::common::{Errors, Names, did_you_mean};

const MOST_FIELDS: usize = 256;
const MOST_ID_PARTS: usize = 4;

/// A model whose names are resolved to positions among its fields.
pub(super) struct Model<'a> {
    pub(super) ident: &'a Ident,
    pub(super) name: String,
    pub(super) options: Options,
    pub(super) fields: Vec<Field<'a>>,
    /// Empty for a generated id.
    pub(super) id: Vec<usize>,
    pub(super) unique: Vec<Vec<usize>>,
    pub(super) composite: Vec<Vec<usize>>,
    pub(super) indexed: Vec<bool>,
}

pub(super) fn check<'a>(
    Declared {
        ident,
        options,
        fields,
    }: Declared<'a>,
    errors: &mut Errors,
) -> Model<'a> {
    let name = options
        .name
        .as_ref()
        .map_or_else(|| ident.unraw().to_string(), LitStr::value);
    if name.is_empty() {
        errors.at(&options.name, "a table's name cannot be empty");
    }
    if fields.len() > MOST_FIELDS {
        errors.at(
            ident,
            format!(
                "a model has at most {MOST_FIELDS} fields; group some in a `#[field(json)]` struct"
            ),
        );
    }
    stored_names_differ(&fields, errors);

    let id = id(&options, &fields, errors);
    let unique = constraints(&options, &fields, errors);
    let composite = composites(&options, &fields, &unique, errors);
    let mut indexed = indexed(&options, &fields, &id, &unique, errors);
    for (at, field) in fields.iter().enumerate() {
        let is_in = |indexes: &[Vec<usize>]| indexes.iter().any(|index| index.contains(&at));
        let is_excluded = options
            .exclude
            .iter()
            .flat_map(|names| &names.0)
            .find(|name| name.value() == field.name());
        if is_in(&composite) || field.words.is_some() {
            indexed[at] = true;
            if let Some(name) = is_excluded {
                errors.at(
                    name,
                    format!(
                        "`{}` has a `composite` or `words` index, so it cannot be excluded",
                        field.name()
                    ),
                );
            }
        }
        let is_compared = id.contains(&at) || is_in(&unique) || is_in(&composite);
        words_stand_alone(field, is_compared, errors);
    }
    folded_fields_are_indexed(&fields, &indexed, errors);
    stamps_stand_alone(&fields, &id, errors);
    relations_can_be_kept(&options, &fields, errors);
    a_folded_id_is_unique(&fields, &id, &unique, errors);
    Model {
        ident,
        name,
        options,
        fields,
        id,
        unique,
        composite,
        indexed,
    }
}

/// Each name with its field's position. `purpose` is what a JSON field cannot be here, if anything.
fn resolve<'n>(
    names: &'n Names,
    fields: &[Field<'_>],
    purpose: Option<&str>,
    errors: &mut Errors,
) -> Vec<(&'n LitStr, usize)> {
    let mut found: Vec<(&LitStr, usize)> = Vec::new();
    for literal in &names.0 {
        let name = literal.value();
        match (
            fields.iter().position(|field| field.name() == name),
            purpose,
        ) {
            (None, _) => errors.at(
                literal,
                format!(
                    "no field `{name}`{}",
                    did_you_mean(&name, fields.iter().map(Field::name))
                ),
            ),
            (Some(at), _) if found.iter().any(|(_, other)| *other == at) => {
                errors.at(literal, format!("`{name}` is listed twice"))
            }
            (Some(at), Some(purpose)) if fields[at].json.is_some() => {
                errors.at(
                    literal,
                    format!("`{name}` is stored as JSON, so it cannot be {purpose}"),
                );
            }
            (Some(at), _) => found.push((literal, at)),
        }
    }
    found
}

fn positions(found: Vec<(&LitStr, usize)>) -> Vec<usize> {
    found.into_iter().map(|(_, at)| at).collect()
}

/// Two fields under one name would overwrite each other, and `@` starts the library's own.
fn stored_names_differ(fields: &[Field<'_>], errors: &mut Errors) {
    for (at, field) in fields.iter().enumerate() {
        let name = field.stored_name();
        if name.is_empty() || name.starts_with('@') {
            errors.at(
                &field.rename,
                "a stored name cannot be empty or start with `@`",
            );
        }
        if let Some(other) = fields[..at]
            .iter()
            .find(|other| other.stored_name() == name)
        {
            let message = format!(
                "`{}` and `{}` are both stored as \"{name}\"; rename one",
                other.name(),
                field.name()
            );
            errors.at(field.rename.as_ref().or(other.rename.as_ref()), message);
        }
    }
}

fn id(options: &Options, fields: &[Field<'_>], errors: &mut Errors) -> Vec<usize> {
    let implied = fields.iter().find(|field| field.name() == "id");
    let implied = Names(
        implied
            .map(|field| LitStr::new("id", field.ident.span()))
            .into_iter()
            .collect(),
    );
    let names = options.id.as_ref().unwrap_or(&implied);
    if let Some(extra) = names.0.get(MOST_ID_PARTS) {
        errors.at(extra, format!("an id has at most {MOST_ID_PARTS} fields"));
    }
    let mut id = positions(resolve(names, fields, Some("an id"), errors));
    id.truncate(MOST_ID_PARTS);
    id
}

fn constraints(options: &Options, fields: &[Field<'_>], errors: &mut Errors) -> Vec<Vec<usize>> {
    let mut unique: Vec<Vec<usize>> = Vec::new();
    for names in &options.unique {
        let constraint = positions(resolve(names, fields, Some("unique"), errors));
        if unique.contains(&constraint) {
            errors.at(names.0.first(), "this constraint is listed twice");
        } else if !constraint.is_empty() {
            unique.push(constraint);
        }
    }
    // A value's holder could be in any shard, and no script reaches them all.
    if let Some((literal, 2..)) = options
        .shards
        .as_ref()
        .filter(|_| !options.unique.is_empty())
    {
        errors.at(literal, "a table with `shards` cannot have `unique` fields; make the field the id, or leave `shards` out");
    }
    unique
}

fn composites(
    options: &Options,
    fields: &[Field<'_>],
    unique: &[Vec<usize>],
    errors: &mut Errors,
) -> Vec<Vec<usize>> {
    let mut composites: Vec<Vec<usize>> = Vec::new();
    for names in &options.composite {
        let composite = positions(resolve(names, fields, Some("in a composite index"), errors));
        if names.0.len() < 2 {
            let message = "a composite index has two or more fields; write each index as a tuple, as in `composite = [(\"a\", \"b\")]`";
            errors.at(names.0.first(), message);
            break;
        } else if composites.contains(&composite) || unique.contains(&composite) {
            errors.at(
                names.0.first(),
                "these fields already have an index, in `composite` or `unique`; remove this one",
            );
        } else if composite.len() > 1 {
            composites.push(composite);
        }
    }
    composites
}

/// A field's words are indexed in place of its whole value.
fn words_stand_alone(field: &Field<'_>, is_compared: bool, errors: &mut Errors) {
    let reason = match &field.words {
        None => return,
        Some(_) if is_compared => {
            "it cannot also be in an id, `unique` or `composite`; copy the text to a second field"
        }
        Some(_) if field.json.is_some() => "it needs text, not JSON; remove `json`",
        Some(_) if field.ignore_case.is_some() => "it already ignores case; remove `ignore_case`",
        Some(_) => return,
    };
    errors.at(
        &field.words,
        format!(
            "`words` indexes the words of `{}` in place of its value, so {reason}",
            field.name()
        ),
    );
}

/// The id and the unique fields are always indexed.
fn indexed(
    options: &Options,
    fields: &[Field<'_>],
    id: &[usize],
    unique: &[Vec<usize>],
    errors: &mut Errors,
) -> Vec<bool> {
    let mut indexed: Vec<bool> = fields.iter().map(|field| field.json.is_none()).collect();
    let is_unique = |at: &usize| unique.iter().any(|constraint| constraint.contains(at));
    if let Some((option, names)) = &options.index {
        let listed = positions(resolve(names, fields, Some("indexed"), errors));
        if options.exclude.is_some() {
            errors.at(option, "give `exclude` or `index`, not both: `index` already leaves out every field that it does not list");
            return indexed;
        }
        indexed = (0..fields.len())
            .map(|at| listed.contains(&at) || id.contains(&at) || is_unique(&at))
            .collect();
    }
    for (literal, at) in options
        .exclude
        .as_ref()
        .map(|names| resolve(names, fields, None, errors))
        .unwrap_or_default()
    {
        let name = literal.value();
        if is_unique(&at) {
            errors.at(
                literal,
                format!("`{name}` is unique, which takes an index, so it cannot be excluded"),
            );
        } else if id.contains(&at) {
            errors.at(
                literal,
                format!("`{name}` is in the id, which is always indexed, so it cannot be excluded"),
            );
        } else {
            indexed[at] = false;
        }
    }
    indexed
}

fn folded_fields_are_indexed(fields: &[Field<'_>], indexed: &[bool], errors: &mut Errors) {
    for (field, _) in fields
        .iter()
        .zip(indexed)
        .filter(|(field, indexed)| field.ignore_case.is_some() && !**indexed)
    {
        errors.at(
            &field.ignore_case,
            format!(
                "`ignore_case` applies to an index, and `{}` has none",
                field.name()
            ),
        );
    }
}

/// A model has one `created` and one `updated` field at most, and the library sets nothing else in them.
fn stamps_stand_alone(fields: &[Field<'_>], id: &[usize], errors: &mut Errors) {
    for (at, field) in fields.iter().enumerate() {
        let Some(option) = field.updated.as_ref().or(field.created.as_ref()) else {
            continue;
        };
        let repeats =
            |other: &Field<'_>| other.created.as_ref().or(other.updated.as_ref()) == Some(option);
        if field.created.is_some() && field.updated.is_some() {
            errors.at(
                option,
                "`updated` is set on creation too; remove `created`, or give it a field of its own",
            );
        } else if fields[..at].iter().any(repeats) {
            errors.at(option, "another field already has this option; keep one");
        } else if id.contains(&at) || field.json.is_some() {
            errors.at(
                option,
                "the library sets this field, so it cannot be in the id or be stored as JSON",
            );
        }
    }
}

/// A delete finds referrers in one index, by the text of their fields.
fn relations_can_be_kept(options: &Options, fields: &[Field<'_>], errors: &mut Errors) {
    for field in fields {
        let Some((option, _)) = &field.on_delete else {
            continue;
        };
        if matches!(options.shards, Some((_, 2..))) {
            errors.at(option, "a table with `shards` cannot have `on_delete`, since no delete could reach every shard at once; remove one of the two");
        } else if field.json.is_some() {
            errors.at(
                option,
                "a `Ref` with `on_delete` cannot be stored as JSON; remove `json`",
            );
        }
    }
}

/// Keys keep case, so two ids could differ in nothing else.
fn a_folded_id_is_unique(
    fields: &[Field<'_>],
    id: &[usize],
    unique: &[Vec<usize>],
    errors: &mut Errors,
) {
    if let [at] = id
        && let Some(option) = &fields[*at].ignore_case
        && !unique.iter().any(|constraint| constraint == id)
    {
        let name = fields[*at].name();
        errors.at(option, format!("ids keep their case; add `unique = \"{name}\"` to refuse two that differ in nothing else, and look them up with `get_by`"));
    }
}
