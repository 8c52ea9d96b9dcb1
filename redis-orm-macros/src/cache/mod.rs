//! `#[cached]`.

mod check;
mod expand;
mod parse;

use proc_macro2::TokenStream;
use quote::quote;

use crate::common::{Errors, defer_to_derive};

pub(crate) fn attribute(args: TokenStream, item: TokenStream) -> TokenStream {
    defer_to_derive("Cached", args, item)
}

pub(crate) fn derive(item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let code = parse::declaration(item, &mut errors)
        .map(|declared| expand::cached(&check::cached(declared, &mut errors)));
    quote!(#errors #code)
}
