//! The `model`, `cached`, `job` and `workflow` macros of `redis-orm`. Use them through that crate.
//!
//! Each has a folder, and each is parse, check, expand. An attribute sees fields that `#[cfg]` will
//! remove, so on a struct the attributes only pass the item on to a hidden derive, which does not.

mod cache;
mod common;
mod model;
mod workflow;

use proc_macro::TokenStream;

#[doc = include_str!("model/usage.md")]
#[proc_macro_attribute]
pub fn model(args: TokenStream, item: TokenStream) -> TokenStream {
    model::attribute(args.into(), item.into()).into()
}

#[doc(hidden)]
#[proc_macro_derive(__Model, attributes(__model, field))]
pub fn derive_model(item: TokenStream) -> TokenStream {
    model::derive(item.into()).into()
}

#[doc = include_str!("cache/usage.md")]
#[proc_macro_attribute]
pub fn cached(args: TokenStream, item: TokenStream) -> TokenStream {
    cache::attribute(args.into(), item.into()).into()
}

#[doc(hidden)]
#[proc_macro_derive(__Cached, attributes(__cached))]
pub fn derive_cached(item: TokenStream) -> TokenStream {
    cache::derive(item.into()).into()
}

#[doc = include_str!("workflow/function/usage.md")]
#[proc_macro_attribute]
pub fn job(args: TokenStream, item: TokenStream) -> TokenStream {
    workflow::function::attribute(args.into(), item.into()).into()
}

#[doc = include_str!("workflow/usage.md")]
#[proc_macro]
pub fn workflow(input: TokenStream) -> TokenStream {
    workflow::expand(input.into()).into()
}
