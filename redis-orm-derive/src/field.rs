//! `#[derive(Field)]`.

use darling::{Error, FromAttributes, Result};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DataEnum, DeriveInput, Fields, Ident, LitByteStr};

#[derive(FromAttributes)]
#[darling(attributes(field))]
struct TypeOptions {
    #[darling(rename = "crate")]
    runtime: Option<syn::Path>,
}

#[derive(FromAttributes)]
#[darling(attributes(field))]
struct VariantOptions {
    rename: Option<String>,
}

const OTHERWISE: &str = "store any other serde type with `#[field(json)]` on the model's field";

pub(crate) fn derive(input: &DeriveInput) -> Result<TokenStream> {
    let options = TypeOptions::from_attributes(&input.attrs)?;
    let items = match &input.data {
        Data::Enum(data) if !data.variants.is_empty() => {
            let (field, order) = (
                expand_enum(input, &variants(data)?),
                check_order(input, data),
            );
            quote!(#field #order)
        }
        Data::Struct(data) if data.fields.len() == 1 => expand_newtype(input, &data.fields),
        _ => {
            let message = format!("`Field` is derived for a plain enum or a newtype; {OTHERWISE}");
            return Err(Error::custom(message).with_span(&input.ident));
        }
    };
    Ok(crate::with_runtime(options.runtime.as_ref(), items))
}

/// Each variant with its stored name.
fn variants(data: &DataEnum) -> Result<Vec<(&Ident, String)>> {
    let mut errors = Error::accumulator();
    let mut variants: Vec<(&Ident, String)> = Vec::new();
    for variant in &data.variants {
        let ident = &variant.ident;
        let rename = errors.handle(VariantOptions::from_attributes(&variant.attrs));
        let name = rename
            .and_then(|options| options.rename)
            .unwrap_or_else(|| ident.unraw().to_string());
        if !matches!(variant.fields, Fields::Unit) {
            let message = format!(
                "`{ident}` holds data, but `Field` stores a variant by name alone; {OTHERWISE}"
            );
            errors.push(Error::custom(message).with_span(&variant.fields));
        }
        if let Some((other, _)) = variants.iter().find(|(_, taken)| *taken == name) {
            let message =
                format!("`{other}` and `{ident}` are both stored as \"{name}\"; rename one");
            errors.push(Error::custom(message).with_span(ident));
        }
        variants.push((ident, name));
    }
    errors.finish_with(variants)
}

/// Queries order variants as they are declared, and a derived `Ord` by their discriminants.
fn check_order(input: &DeriveInput, data: &DataEnum) -> TokenStream {
    let (name, variants) = (&input.ident, data.variants.iter());
    let pairs = variants.clone().zip(variants.skip(1));
    let checks = pairs.filter(|(_, later)| later.discriminant.is_some()).map(|(earlier, later)| {
        let (earlier, later) = (&earlier.ident, &later.ident);
        let message = format!("queries order variants as they are declared; declare `{later}` before `{earlier}`, as their discriminants are");
        quote_spanned! {later.span()=>
            const _: () = ::core::assert!((#name::#earlier as ::core::primitive::i128) < (#name::#later as ::core::primitive::i128), #message);
        }
    });
    checks.collect()
}

fn expand_enum(input: &DeriveInput, variants: &[(&Ident, String)]) -> TokenStream {
    let name = &input.ident;
    let (idents, names): (Vec<&Ident>, Vec<&String>) =
        variants.iter().map(|(ident, name)| (*ident, name)).unzip();
    let bytes = variants
        .iter()
        .map(|(ident, name)| LitByteStr::new(name.as_bytes(), ident.span()));
    quote! {
        fn __name(__value: &#name) -> &'static __str {
            match __value { #(#name::#idents => #names,)* }
        }

        #[automatically_derived]
        impl __orm::Field for #name {
            fn encode(&self, __out: &mut __Vec<__u8>) -> __Result<(), __orm::BadValue> {
                __orm::Ordered::write_ordered(self, __out);
                __Ok(())
            }

            fn decode(__text: &[__u8]) -> __Result<Self, __orm::BadValue> {
                match __text {
                    #(#bytes => __Ok(Self::#idents),)*
                    _ => __Err(__orm::__private::value::unknown_variant(__text, <Self as __orm::Ordered>::VARIANTS)),
                }
            }
        }

        #[automatically_derived]
        impl __orm::Ordered for #name {
            const ENCODING: &'static __str = "text";
            const VARIANTS: &'static [&'static __str] = &[#(#names),*];

            fn write_ordered(&self, __out: &mut __Vec<__u8>) {
                __out.extend_from_slice(__name(self).as_bytes());
            }
        }

        #[automatically_derived]
        impl __orm::Element for #name {}

        #[automatically_derived]
        impl __orm::KeyPart for #name {
            fn write_part(&self, __out: &mut __String) {
                __orm::KeyPart::write_part(__name(self), __out);
            }
        }

        #[automatically_derived]
        impl __orm::FromKeyPart for #name {
            fn read_part(__rest: &mut &__str) -> __Option<Self> {
                __orm::Field::decode(&<__Vec<__u8> as __orm::FromKeyPart>::read_part(__rest)?).ok()
            }
        }
    }
}

/// A newtype has each ability of the type it wraps. The `for<'_>` lets a bound be false without
/// being an error, so rustc decides which those are.
fn expand_newtype(input: &DeriveInput, fields: &Fields) -> TokenStream {
    let name = &input.ident;
    let (Some(field), Some(member)) = (fields.iter().next(), fields.members().next()) else {
        return TokenStream::new();
    };
    let inner = &field.ty;
    let (parameters, arguments, clause) = input.generics.split_for_impl();
    let predicates: Vec<_> = clause
        .iter()
        .flat_map(|clause| &clause.predicates)
        .collect();
    let header = |ability: TokenStream, own: TokenStream| {
        quote! {
            #[automatically_derived]
            impl #parameters #ability for #name #arguments where #(#predicates,)* for<'__a> #inner: #ability, #own
        }
    };
    let [ordered, element, text, key_part, from_key_part] = [
        quote!(Ordered),
        quote!(Element),
        quote!(Text),
        quote!(KeyPart),
        quote!(FromKeyPart),
    ]
    .map(|ability| header(quote!(__orm::#ability), quote!()));
    let number = header(
        quote!(__orm::Number),
        quote!(for<'__a> Self: ::core::default::Default),
    );
    let stored = quote_spanned!(inner.span()=> #inner: __orm::Field);
    quote! {
        #[automatically_derived]
        impl #parameters __orm::Field for #name #arguments where #(#predicates,)* #stored {
            fn encode(&self, __out: &mut __Vec<__u8>) -> __Result<(), __orm::BadValue> {
                __orm::Field::encode(&self.#member, __out)
            }

            fn decode(__text: &[__u8]) -> __Result<Self, __orm::BadValue> {
                __Ok(Self { #member: __orm::Field::decode(__text)? })
            }
        }

        #ordered {
            const ENCODING: &'static __str = <#inner as __orm::Ordered>::ENCODING;
            const VARIANTS: &'static [&'static __str] = <#inner as __orm::Ordered>::VARIANTS;

            fn write_ordered(&self, __out: &mut __Vec<__u8>) {
                __orm::Ordered::write_ordered(&self.#member, __out);
            }
        }

        #element {}
        #text {}

        #number {
            fn plus(&self, __amount: &Self) -> __Option<Self> {
                __Some(Self { #member: __orm::Number::plus(&self.#member, &__amount.#member)? })
            }

            fn minus(&self, __amount: &Self) -> __Option<Self> {
                __Some(Self { #member: __orm::Number::minus(&self.#member, &__amount.#member)? })
            }
        }

        #key_part {
            fn write_part(&self, __out: &mut __String) {
                __orm::KeyPart::write_part(&self.#member, __out);
            }
        }

        #from_key_part {
            fn read_part(__rest: &mut &__str) -> __Option<Self> {
                __Some(Self { #member: __orm::FromKeyPart::read_part(__rest)? })
            }
        }
    }
}
