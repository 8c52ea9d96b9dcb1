//! `#[job]` on a function: `parse` reads it as a workflow of one statement, and `expand` makes its struct a job too.

mod expand;
mod parse;

use proc_macro2::TokenStream;
use quote::quote;
use syn::ItemFn;

use super::check;
use crate::common::{Errors, Millis, Positive};

/// Runs of one job are many, so one that has finished is kept for a week.
const TTL: Positive = Positive(Millis(7 * 24 * 3600 * 1000));

/// The last millisecond of the year 9999, which as a `failed_ttl` means for ever.
const FOR_EVER: Positive = Positive(Millis(253_402_300_799_999));

pub(crate) fn attribute(args: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let Ok(mut function) = syn::parse2::<ItemFn>(item.clone()) else {
        let message = "`#[job]` goes on an `async fn`, or on a statement of `workflow!`; for a struct, write `impl Job`";
        let error = syn::Error::new(proc_macro2::Span::call_site(), message).to_compile_error();
        return quote!(#error #item);
    };
    let Some((source, call)) = parse::function(args, &mut function, &mut errors) else {
        return quote!(#errors #function);
    };
    let mut graph = check::graph(source, &mut errors);
    graph.options.ttl.get_or_insert(TTL);
    graph.options.failed_ttl.get_or_insert(FOR_EVER);
    if let Some(limit) = &mut graph.nodes[0].own_options.limit {
        limit.function = Some(graph.stored_name.clone());
    }
    let job = expand::job(&graph, &call, errors.is_empty());
    let code = super::expand::workflow(&graph, errors.is_empty(), &job);
    quote!(#errors #function #code)
}
