//! The rules of a cached type.

use proc_macro2::Span;
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{Attribute, Field, Ident, LitStr, Meta, Token, Type};

use super::options::Options;
use super::parse::Declaration;
use crate::common::{Errors, did_you_mean};

/// A checked type. A mistake in its origin or its key is kept in that place: as a type, the error
/// silences the errors that would follow from it.
pub(super) struct Cached {
    pub(super) ident: Ident,
    pub(super) origin: syn::Result<Type>,
    pub(super) owner: Option<syn::Result<Field>>,
    /// The fields of the key, without the owner.
    pub(super) key: Vec<syn::Result<Field>>,
    /// The position of each tag in the key, which starts with the owner.
    pub(super) tags: Vec<usize>,
    /// What must be equal for two programs to share entries.
    pub(super) shape: String,
    pub(super) options: Options,
}

pub(super) fn cached(mut declared: Declaration, errors: &mut Errors) -> Cached {
    lists_are_not_reloaded(&declared.options, errors);
    no_field_is_skipped(&declared.fields, errors);
    let origin = declared.options.origin.clone().ok_or_else(|| {
        let message = format!(
            "`#[cached]` needs `origin = Type`, naming the type that implements `Origin<{}>`",
            declared.ident
        );
        syn::Error::new(Span::call_site(), message)
    });
    Cached {
        origin,
        tags: tags(&mut declared, errors),
        owner: declared
            .options
            .list_by
            .as_ref()
            .map(|name| field(&declared, &name.value)),
        key: key(&declared),
        shape: shape(&declared),
        ident: declared.ident,
        options: declared.options,
    }
}

fn key(declared: &Declaration) -> Vec<syn::Result<Field>> {
    let Some(given) = &declared.options.key else {
        let id = field(declared, &LitStr::new("id", Span::call_site()));
        let message = format!(
            "`{}` has no field `id`; name its key, as in `key = \"code\"`",
            declared.ident
        );
        return vec![id.map_err(|_| syn::Error::new_spanned(&declared.ident, message))];
    };
    if !(1..=5).contains(&given.value.0.len()) {
        return vec![Err(syn::Error::new_spanned(
            &given.tokens,
            "a key has from one to five fields",
        ))];
    }
    let mut seen: Vec<_> = declared
        .options
        .list_by
        .iter()
        .map(|owner| owner.value.value())
        .collect();
    let part = |name: &LitStr| {
        if seen.contains(&name.value()) {
            let message = format!(
                "`{}` is in the key already, through `key` or `list_by`",
                name.value()
            );
            return Err(syn::Error::new_spanned(name, message));
        }
        seen.push(name.value());
        field(declared, name)
    };
    given.value.0.iter().map(part).collect()
}

fn field(declared: &Declaration, name: &LitStr) -> syn::Result<Field> {
    let typed = name.value();
    let found = declared
        .fields
        .iter()
        .find(|field| name_of(field) == typed.trim_start_matches("r#"));
    found.cloned().ok_or_else(|| {
        let hint = did_you_mean(&typed, declared.fields.iter().map(name_of));
        syn::Error::new_spanned(
            name,
            format!("`{}` has no field `{typed}`{hint}", declared.ident),
        )
    })
}

fn name_of(field: &Field) -> String {
    field
        .ident
        .iter()
        .map(|ident| ident.unraw().to_string())
        .collect()
}

/// The position of each tag in the key. A list's rows share their tags, so there only the owner can be one.
fn tags(declared: &mut Declaration, errors: &mut Errors) -> Vec<usize> {
    let mut parts = key_names(declared);
    if declared.options.list_by.is_some() {
        let elements = parts.split_off(1);
        declared.options.tags.retain(|tag| {
            let is_of_element = elements.contains(&tag.value());
            if is_of_element {
                let message = format!(
                    "a list is dropped whole, so only `{}` can be its tag",
                    parts[0]
                );
                errors.at(tag, message);
            }
            !is_of_element
        });
    }
    declared.options.locate_tags(&parts, errors)
}

/// A list's hash has one deadline and no room for a second copy of its rows.
fn lists_are_not_reloaded(options: &Options, errors: &mut Errors) {
    for (name, given) in [
        ("refresh", &options.refresh),
        ("stale_if_error", &options.stale_if_error),
    ] {
        if let Some(given) = given.as_ref().filter(|_| options.list_by.is_some()) {
            let advice = "cache a function that returns the rows instead";
            errors.at(
                &given.tokens,
                format!("`{name}` cannot be used with `list_by`; {advice}"),
            );
        }
    }
}

/// The names of the key's fields, the owner first.
fn key_names(declared: &Declaration) -> Vec<String> {
    let owner = declared.options.list_by.iter();
    let key = key(declared).into_iter().flatten();
    let owner = owner.map(|owner| owner.value.value());
    owner.chain(key.map(|part| name_of(&part))).collect()
}

/// A field that serde leaves out would be set after a miss and reset after a hit.
fn no_field_is_skipped(fields: &[Field], errors: &mut Errors) {
    for field in fields {
        let skips = ["skip", "skip_serializing", "skip_deserializing"];
        for skip in serde_options(&field.attrs)
            .filter(|option| skips.iter().any(|skip| option.path().is_ident(skip)))
        {
            errors.at(
                skip,
                format!(
                    "a cache hit would lose `{}`; cache a type whose fields serde all keeps",
                    name_of(field)
                ),
            );
        }
    }
}

fn serde_options(attrs: &[Attribute]) -> impl Iterator<Item = Meta> {
    let lists = attrs.iter().filter(|attr| attr.path().is_ident("serde"));
    lists.flat_map(|attr| {
        attr.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)
            .unwrap_or_default()
    })
}

/// The version, the fields with their types and serde options, and the key. The fields' order does not count.
fn shape(declared: &Declaration) -> String {
    let options = |attrs| {
        serde_options(attrs)
            .map(|option| format!("#{}", option.to_token_stream()))
            .collect::<String>()
    };
    let describe = |field: &'_ Field| format!("{}:{}", name_of(field), field.ty.to_token_stream());
    let mut fields: Vec<_> = declared
        .fields
        .iter()
        .map(|field| describe(field) + &options(&field.attrs))
        .collect();
    fields.sort();
    let version = declared.options.version;
    let (fields, key) = (fields.join(";"), key_names(declared).join(","));
    format!("{version}{};{fields};{key}", options(&declared.attrs))
        .split_whitespace()
        .collect()
}
