//! The function, its parameters and its options, as they were written.

use proc_macro2::{Span, TokenStream};
use quote::format_ident;
use syn::ext::IdentExt;
use syn::{FnArg, Ident, ItemFn, Pat, Type};

use crate::cache::options::Options;
use crate::common::Errors;

const KEY_IS_PARAMETERS: &str = "a function's key is its parameters after the `Db`; put `#[skip]` on those that are not part of it";

/// The options that only a struct can have.
const REFUSED: [(&str, &str); 5] = [
    ("origin", "a function is its own origin; leave out `origin`"),
    ("key", KEY_IS_PARAMETERS),
    (
        "list_by",
        "`list_by` is for structs; a function can return a `Vec`",
    ),
    (
        "timeout",
        "a cached function gives only its own errors, so it has no `timeout`; set one inside it",
    ),
    (
        "missing_ttl",
        "a function's `None` is a value like any other; give it a shorter life with `ttl_with`",
    ),
];

pub(super) struct Function {
    /// The function, without its `#[skip]`s.
    pub(super) item: ItemFn,
    /// All but `self`. The first is the `Db`.
    pub(super) parameters: Vec<Parameter>,
    pub(super) options: Options,
    /// The position of each tag in the key.
    pub(super) tags: Vec<usize>,
}

pub(super) struct Parameter {
    /// Its own name, or one made up if it is a pattern.
    pub(super) name: Ident,
    pub(super) ty: Type,
    pub(super) in_key: bool,
}

impl Function {
    pub(super) fn key(&self) -> impl Iterator<Item = &Parameter> + Clone {
        self.parameters.iter().filter(|parameter| parameter.in_key)
    }
}

pub(super) fn function(args: TokenStream, mut item: ItemFn, errors: &mut Errors) -> Function {
    let mut parameters = Vec::new();
    for input in &mut item.sig.inputs {
        let FnArg::Typed(typed) = input else { continue };
        let attributes = typed.attrs.len();
        typed.attrs.retain(|attr| !attr.path().is_ident("skip"));
        parameters.push(Parameter {
            name: match &*typed.pat {
                Pat::Ident(pattern) => pattern.ident.clone(),
                _ => format_ident!("argument_{}", parameters.len(), span = Span::mixed_site()),
            },
            ty: (*typed.ty).clone(),
            in_key: !parameters.is_empty() && typed.attrs.len() == attributes,
        });
    }
    let mut function = Function {
        item,
        parameters,
        options: Options::read(args, &REFUSED, errors).unwrap_or_default(),
        tags: Vec::new(),
    };
    let key = Vec::from_iter(function.key().map(|part| part.name.unraw().to_string()));
    function.tags = function.options.locate_tags(&key, errors);
    function
}
