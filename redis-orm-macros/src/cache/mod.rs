//! `#[cached]`. The files here are for a struct, and `function/` has the same stages for a function.
//! `options.rs` has what the two share.

mod check;
mod expand;
mod function;
mod options;
mod parse;

use proc_macro2::TokenStream;
use quote::quote;

use crate::common::{Errors, defer_to_derive};

pub(crate) fn attribute(args: TokenStream, item: TokenStream) -> TokenStream {
    match syn::parse2(item.clone()) {
        Ok(function) => function::attribute(args, function),
        Err(_) => defer_to_derive("Cached", args, item),
    }
}

pub(crate) fn derive(item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let code = parse::declaration(item, &mut errors)
        .map(|declared| expand::cached(&check::cached(declared, &mut errors)));
    quote!(#errors #code)
}
