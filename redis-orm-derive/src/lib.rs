//! The `Field` and `Key` derives of `redis-orm`. Use them through that crate.

mod field;
mod key;
mod template;

use proc_macro::TokenStream;
use quote::quote;
use syn::{DeriveInput, parse_macro_input};

/// Makes a plain enum or a newtype a field of models, and a part of keys.
///
/// An enum is stored by variant name, and sorts in declaration order. `#[field(rename = "old")]`
/// on a variant sets its stored name. A newtype is stored, indexed and keyed as the type it
/// wraps; one of a list or a map is not indexed. `#[field(crate = path)]` on the type names
/// `redis-orm` if it is renamed.
#[proc_macro_derive(Field, attributes(field))]
pub fn derive_field(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    field::derive(&input)
        .unwrap_or_else(darling::Error::write_errors)
        .into()
}

/// Makes a struct a typed Redis key: `Display`, `FromStr`, a `redis` argument and a key part.
///
/// `#[key("session:{user}:{device}")]` gives the template. It names every field, each followed
/// by `:`, `/`, a brace or the end, so that distinct values give distinct keys. `{{` and `}}`
/// are literal braces. `#[key("...", crate = path)]` names `redis-orm` if it is renamed.
#[proc_macro_derive(Key, attributes(key))]
pub fn derive_key(input: TokenStream) -> TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    key::derive(&input)
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Puts generated items where they reach the runtime as `__orm`, and leak no name.
fn with_runtime(
    path: Option<&syn::Path>,
    items: proc_macro2::TokenStream,
) -> proc_macro2::TokenStream {
    let path = path.map_or_else(|| quote!(::redis_orm), |path| quote!(#path));
    quote! {
        const _: () = {
            use #path as __orm;
            use ::core::option::Option::{self as __Option, None as __None, Some as __Some};
            use ::core::primitive::{str as __str, u8 as __u8};
            use ::core::result::Result::{self as __Result, Err as __Err, Ok as __Ok};
            use ::std::{string::String as __String, vec::Vec as __Vec};
            #items
        };
    }
}
