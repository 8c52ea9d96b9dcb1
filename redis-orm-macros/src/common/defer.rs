//! Handing an attribute's item to a hidden derive.

use darling::FromMeta;
use darling::ast::NestedMeta;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::CratePath;

/// Emits `item` under `#[derive(__Name)] #[__name(args)]`. The item always comes out, so a mistake
/// in `args` is reported once, by the derive.
pub(crate) fn defer_to_derive(name: &str, args: TokenStream, item: TokenStream) -> TokenStream {
    let (derive, helper) = (
        format_ident!("__{name}"),
        format_ident!("__{}", name.to_lowercase()),
    );
    let options = NestedMeta::parse_meta_list(args.clone()).unwrap_or_default();
    let krate = options.iter().find_map(|option| match option {
        NestedMeta::Meta(meta) if meta.path().is_ident("crate") => CratePath::from_meta(meta).ok(),
        _ => None,
    });
    let krate = krate.unwrap_or_default();
    quote! {
        #[derive(#krate::__private::#derive)]
        #[#helper(#args)]
        #item
    }
}
