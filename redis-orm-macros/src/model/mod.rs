//! `#[model]`: `parse` reads the struct and its options, `check` relates them, and `expand` writes the code.

mod check;
mod expand;
mod parse;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::DeriveInput;

use crate::common::{Errors, defer_to_derive};

pub(crate) fn attribute(args: TokenStream, item: TokenStream) -> TokenStream {
    if matches!(
        syn::parse2(item.clone()),
        Ok(DeriveInput {
            data: syn::Data::Struct(_),
            ..
        })
    ) {
        return defer_to_derive("Model", args, item);
    }
    let message = "`#[model]` goes on a struct with named fields; an enum becomes a field with `#[derive(Field)]`";
    let error = syn::Error::new(proc_macro2::Span::call_site(), message).into_compile_error();
    quote!(#error #item)
}

/// After a mistake the rest is still expanded, so that the model's uses cause no further errors.
pub(crate) fn derive(item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let Some(input) = errors.keep(syn::parse2::<DeriveInput>(item)) else {
        return errors.into_token_stream();
    };
    let declared = parse::parse(&input, &mut errors);
    let code = declared.map(|declared| expand::expand(&check::check(declared, &mut errors)));
    quote!(#errors #code)
}
