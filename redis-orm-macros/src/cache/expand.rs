//! The impls of a cached type.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::Field;
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use super::check::Cached;
use crate::common::{CratePath, Millis};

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
    let schema = schema(cached, krate);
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
    let near = cached.options.near.iter().map(|near| {
        let has_near = quote!(#krate::__private::cache::HAS_NEAR);
        quote_spanned! {near.tokens.span()=>
            const _: () = ::core::assert!(#has_near, "`near` needs the `near` feature of redis-orm");
        }
    });
    quote! {
        #[automatically_derived]
        impl #krate::__private::cache::Declared for #ident {}

        #[automatically_derived]
        impl #krate::Cached for #ident {
            type Key = #key;
            type Origin = #origin;
            const SCHEMA: #krate::__private::cache::Schema = #schema;
            const CODEC: #krate::__private::cache::Codec<Self> = #codec;
            #(#write_owner)*

            fn cache_key(&self) -> Self::Key {
                #key_value
            }
        }
        #(#listed)*
        #(#near)*
    }
}

fn schema(cached: &Cached, krate: &CratePath) -> TokenStream {
    let Cached {
        ident,
        shape,
        options,
        ..
    } = cached;
    let name = options
        .name
        .as_ref()
        .map_or(ident.unraw().to_string(), |name| name.value.clone());
    let [ttl, missing_ttl, timeout] =
        [options.ttl, options.missing_ttl, options.timeout].map(millis);
    let near = options.near.as_ref().map_or(0, |near| near.value);
    let name_is_default = options.name.is_none();
    let write_when_down = options.when_down.is_some();
    quote! {
        #krate::__private::cache::Schema::new(#krate::__private::cache::Options {
            name: #name,
            name_is_default: #name_is_default,
            shape: #shape,
            ttl: #ttl,
            missing_ttl: #missing_ttl,
            timeout: #timeout,
            near: #near,
            write_when_down: #write_when_down,
        })
    }
}

fn millis(duration: Option<Millis>) -> TokenStream {
    match duration {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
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
