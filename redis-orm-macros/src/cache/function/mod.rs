//! `#[cached]` on a function.

mod check;
mod expand;
mod parse;

use proc_macro2::TokenStream;
use quote::quote;
use syn::ItemFn;

use crate::common::Errors;

pub(super) fn attribute(args: TokenStream, item: ItemFn) -> TokenStream {
    let mut errors = Errors::default();
    let function = parse::function(args, item, &mut errors);
    let code = match check::can_be_cached(&function, &mut errors) {
        true => expand::cached(&function),
        false => expand::uncached(&function),
    };
    quote!(#errors #code)
}
