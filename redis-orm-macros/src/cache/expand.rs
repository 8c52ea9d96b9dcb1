//! The impls of a cached type.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::Field;
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use super::check::Cached;

pub(super) fn cached(cached: &Cached) -> TokenStream {
    let krate = &cached.options.krate;
    let ident = &cached.ident;
    let origin = cached
        .origin
        .as_ref()
        .map_or_else(mistaken_type, ToTokens::to_token_stream);
    let parts: Vec<_> = cached.owner.iter().chain(&cached.key).collect();
    let (key, key_value) = (
        tuple(parts.iter().copied().map(type_of)),
        tuple(parts.iter().copied().map(value_of)),
    );
    let name = ident.unraw().to_string().to_token_stream();
    let options = cached.options.constant(name, &cached.shape, ident);
    let equality = quote!(#krate::__private::equality!(#ident));
    let codec = quote_spanned!(ident.span()=> #krate::__private::cache::codec::<#ident>(#equality));
    let write_owner = cached.owner.iter().map(|_| {
        quote! {
            const WRITE_OWNER: ::core::option::Option<fn(&Self::Key, &mut ::std::string::String)> =
                ::core::option::Option::Some(|key, out| #krate::KeyPart::write_part(&key.0, out));
        }
    });
    let listed = cached.owner.iter().map(|owner| {
        let (owner, element) = (type_of(owner), tuple(cached.key.iter().map(type_of)));
        quote! {
            #[automatically_derived]
            impl #krate::Listed for #ident {
                type Owner = #owner;
                type Element = #element;
            }
        }
    });
    let tags = cached
        .tags
        .iter()
        .map(|&at| match (parts.len(), syn::Index::from(at)) {
            (1, _) => quote!(key),
            (_, at) => quote!(&key.#at),
        });
    let tags = (!cached.tags.is_empty()).then(|| {
        quote! {
            fn __tags(key: &Self::Key) -> ::std::vec::Vec<&dyn #krate::KeyPart> {
                ::std::vec![#(#tags),*]
            }
        }
    });
    let assertions = cached.options.assertions();
    quote! {
        #[automatically_derived]
        impl #krate::__private::cache::Declared for #ident {}

        #[automatically_derived]
        impl #krate::Cached for #ident {
            type Key = #key;
            type Origin = #origin;
            const OPTIONS: #krate::__private::cache::Options = #options;
            const CODEC: #krate::__private::cache::Codec<Self> = #codec;
            #(#write_owner)*
            #tags

            fn cache_key(&self) -> Self::Key {
                #key_value
            }
        }
        #(#listed)*
        #assertions
    }
}

fn type_of(part: &syn::Result<Field>) -> TokenStream {
    part.as_ref()
        .map_or_else(mistaken_type, |field| field.ty.to_token_stream())
}

/// An array of a mistaken length is a type that rustc knows to be wrong, and so reports no more about.
fn mistaken_type(error: &syn::Error) -> TokenStream {
    let error = error.to_compile_error();
    quote!([(); #error])
}

fn value_of(part: &syn::Result<Field>) -> TokenStream {
    match part {
        Ok(Field { ident, .. }) => quote!(::core::clone::Clone::clone(&self.#ident)),
        Err(_) => quote!([]),
    }
}

/// One item as it is, and several as a tuple that is underlined where the first is.
fn tuple(items: impl Iterator<Item = TokenStream>) -> TokenStream {
    match &items.collect::<Vec<_>>()[..] {
        [only] => only.clone(),
        items => quote_spanned!(items[0].span()=> (#(#items),*)),
    }
}
