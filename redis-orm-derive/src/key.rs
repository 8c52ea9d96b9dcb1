//! `#[derive(Key)]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, LitStr, Member, Path, Result, Token, Type};

use crate::template::{self, Piece};

/// A stretch of a template, with its field looked up.
enum Segment<'a> {
    Literal(String),
    Field(Member, &'a Type),
}

pub(crate) fn derive(input: &DeriveInput) -> Result<TokenStream> {
    let Data::Struct(data) = &input.data else {
        let message =
            "`Key` is derived for a struct; an enum becomes a part of keys with `#[derive(Field)]`";
        return Err(Error::new_spanned(&input.ident, message));
    };
    if !input.generics.params.is_empty() {
        return Err(Error::new_spanned(
            &input.generics,
            "a key owns its parts, and cannot be generic",
        ));
    }
    let (template, runtime) = options(input)?;
    let segments = segments(&template, &data.fields)?;
    Ok(crate::with_runtime(
        runtime.as_ref(),
        expand(input, &template, &segments),
    ))
}

fn options(input: &DeriveInput) -> Result<(LitStr, Option<Path>)> {
    let missing = || {
        Error::new_spanned(
            &input.ident,
            "a key needs a template, such as `#[key(\"session:{user}\")]`",
        )
    };
    let attribute = input
        .attrs
        .iter()
        .find(|attribute| attribute.path().is_ident("key"))
        .ok_or_else(missing)?;
    attribute.parse_args_with(|args: ParseStream<'_>| {
        let template = args.parse()?;
        if args.parse::<Option<Token![,]>>()?.is_none() || args.is_empty() {
            return Ok((template, None));
        }
        args.parse::<Token![crate]>()?;
        args.parse::<Token![=]>()?;
        Ok((template, Some(args.parse()?)))
    })
}

/// The template names each field exactly once: one left out would let distinct keys collide.
fn segments<'a>(template: &LitStr, fields: &'a syn::Fields) -> Result<Vec<Segment<'a>>> {
    let refuse = |message: String| Error::new(template.span(), message);
    let name_of = |member: &Member| match member {
        Member::Named(ident) => ident.unraw().to_string(),
        Member::Unnamed(index) => index.index.to_string(),
    };
    let mut unused: Vec<(Member, &syn::Field)> = fields.members().zip(fields).collect();
    let mut segments = Vec::new();
    for piece in template::parse(&template.value()).map_err(refuse)? {
        segments.push(match piece {
            Piece::Literal(text) => Segment::Literal(text),
            Piece::Field(name) => {
                let Some(at) = unused
                    .iter()
                    .position(|(member, _)| name_of(member) == name)
                else {
                    return Err(refuse(unknown_field(
                        &name,
                        fields.members().map(|member| name_of(&member)),
                    )));
                };
                let (member, field) = unused.remove(at);
                Segment::Field(member, &field.ty)
            }
        });
    }
    match unused.first() {
        Some((member, _)) => Err(refuse(format!(
            "the template leaves out `{{{}}}`, so keys that differ only there would collide",
            name_of(member)
        ))),
        None => Ok(segments),
    }
}

fn unknown_field(name: &str, fields: impl Iterator<Item = String>) -> String {
    match fields.min_by_key(|field| strsim::damerau_levenshtein(name, field)) {
        Some(nearest) if nearest == name => format!("the template names `{{{name}}}` twice"),
        Some(nearest) if strsim::damerau_levenshtein(name, &nearest) <= 2 => {
            format!("no field `{name}`; did you mean `{nearest}`?")
        }
        _ => format!("no field `{name}`"),
    }
}

/// The statements that write these segments to `__out`, and those that read them from `__rest`
/// and end in the key.
fn write_and_read<'a>(
    segments: impl Iterator<Item = &'a Segment<'a>>,
) -> (TokenStream, TokenStream) {
    let (mut write, mut read, mut fields) = (quote!(), quote!(), quote!());
    for (at, segment) in segments.enumerate() {
        match segment {
            Segment::Literal(text) => {
                write.extend(quote!(__out.push_str(#text);));
                read.extend(quote!(__orm::__private::value::skip_literal(__rest, #text)?;));
            }
            Segment::Field(member, _) => {
                let value = quote::format_ident!("__part{at}");
                write.extend(quote!(__orm::KeyPart::write_part(&self.#member, __out);));
                read.extend(quote!(let #value = __orm::FromKeyPart::read_part(__rest)?;));
                fields.extend(quote!(#member: #value,));
            }
        }
    }
    (write, quote!(#read __Some(Self { #fields })))
}

fn expand(input: &DeriveInput, template: &LitStr, segments: &[Segment<'_>]) -> TokenStream {
    let name = &input.ident;
    let (write_key, read_key) = write_and_read(segments.iter());

    // Inside another key the literals add nothing, and their braces could move its hash slot.
    let colon = Segment::Literal(":".to_owned());
    let parts = segments
        .iter()
        .filter(|segment| matches!(segment, Segment::Field(..)));
    let (write_part, read_part) = write_and_read(parts.flat_map(|part| [&colon, part]).skip(1));

    // A part of the wrong type is reported once, by `checks`: the impls only assume it is right.
    let types = segments.iter().filter_map(|segment| match segment {
        Segment::Field(_, ty) => Some(ty),
        Segment::Literal(_) => None,
    });
    let checks = types
        .clone()
        .map(|ty| quote_spanned!(ty.span()=> let _ = <#ty as __orm::FromKeyPart>::read_part;));
    let clause = quote!(where #(for<'__a> #types: __orm::FromKeyPart,)*);

    quote! {
        #(#checks)*

        #[automatically_derived]
        impl ::core::fmt::Display for #name #clause {
            fn fmt(&self, __f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                let __out = &mut __String::new();
                #write_key
                __f.pad(__out)
            }
        }

        #[automatically_derived]
        impl ::core::str::FromStr for #name #clause {
            type Err = __orm::BadValue;

            fn from_str(__text: &__str) -> __Result<Self, __orm::BadValue> {
                let __read = |__rest: &mut &__str| { #read_key };
                __read(&mut &*__text)
                    .filter(|__key| ::std::string::ToString::to_string(__key) == __text)
                    .ok_or_else(|| __orm::__private::value::bad_key(__text, #template))
            }
        }

        #[automatically_derived]
        impl __orm::KeyPart for #name #clause {
            fn write_part(&self, __out: &mut __String) { #write_part }
        }

        #[automatically_derived]
        impl __orm::FromKeyPart for #name #clause {
            fn read_part(__rest: &mut &__str) -> __Option<Self> { #read_part }
        }

        #[automatically_derived]
        impl __orm::__private::value::ToRedisArgs for #name #clause {
            fn write_redis_args<__W>(&self, __out: &mut __W)
            where
                __W: ?::core::marker::Sized + __orm::__private::value::RedisWrite,
            {
                __out.write_arg_fmt(self);
            }
        }

        #[automatically_derived]
        impl __orm::__private::value::ToSingleRedisArg for #name #clause {}
    }
}
