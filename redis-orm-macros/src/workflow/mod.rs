//! `workflow!`: `parse` reads the statements, `options` their attributes and `mentions` the names in
//! their expressions; `check` resolves them into a graph; `expand` writes the code.

mod check;
mod expand;
mod mentions;
mod options;
mod parse;

use proc_macro2::TokenStream;
use quote::quote;

use crate::common::Errors;

pub(crate) fn expand(input: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let source = match parse::source(input, &mut errors) {
        Ok(source) => source,
        Err(error) => return error.to_compile_error(),
    };
    let graph = check::graph(source, &mut errors);
    // The type is declared even after a mistake, so that its uses raise no more errors.
    let code = expand::workflow(&graph, errors.is_empty());
    quote!(#errors #code)
}
