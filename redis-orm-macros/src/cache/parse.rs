//! The struct and its options, as they were written.

use darling::FromMeta;
use darling::ast::NestedMeta;
use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Attribute, Data, DeriveInput, Field, Fields, Ident, LitStr, Meta, Token, Type};

use crate::common::{CratePath, Errors, Millis, Names, did_you_mean};

const OPTIONS: [&str; 11] = [
    "origin",
    "key",
    "list_by",
    "ttl",
    "missing_ttl",
    "timeout",
    "near",
    "when_down",
    "name",
    "version",
    "crate",
];

pub(super) struct Declaration {
    pub(super) ident: Ident,
    pub(super) attrs: Vec<Attribute>,
    pub(super) fields: Vec<Field>,
    pub(super) options: Options,
}

/// An option, with the tokens that gave it.
pub(super) struct Given<T> {
    pub(super) value: T,
    pub(super) tokens: TokenStream,
}

#[derive(Default)]
pub(super) struct Options {
    pub(super) origin: Option<Type>,
    pub(super) key: Option<Given<Names>>,
    pub(super) list_by: Option<Given<LitStr>>,
    pub(super) ttl: Option<Given<Millis>>,
    pub(super) missing_ttl: Option<Given<Millis>>,
    pub(super) timeout: Option<Given<Millis>>,
    pub(super) near: Option<Given<u64>>,
    pub(super) when_down: Option<Given<String>>,
    pub(super) name: Option<Given<String>>,
    pub(super) version: Option<Given<u64>>,
    pub(super) krate: Option<Given<CratePath>>,
}

/// `origin` takes a type, such as `Store<Postgres>`, which is not an expression as the others are.
enum Argument {
    Origin(Ident, Box<Type>),
    Other(Box<NestedMeta>),
}

impl Parse for Argument {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        if !input
            .fork()
            .parse::<Ident>()
            .is_ok_and(|name| name == "origin")
        {
            return input.parse().map(Self::Other);
        }
        let (name, _) = (input.parse()?, input.parse::<Token![=]>()?);
        let origin = if input.peek(LitStr) {
            input.parse::<LitStr>()?.parse()?
        } else {
            input.parse()?
        };
        Ok(Self::Origin(name, origin))
    }
}

pub(super) fn declaration(item: TokenStream, errors: &mut Errors) -> Option<Declaration> {
    let item: DeriveInput = errors.keep(syn::parse2(item))?;
    let attribute = item
        .attrs
        .iter()
        .find(|attr| attr.path().is_ident("__cached"))?;
    let arguments = errors
        .keep(attribute.parse_args_with(Punctuated::<Argument, Token![,]>::parse_terminated))?;
    let Data::Struct(syn::DataStruct {
        fields: Fields::Named(fields),
        ..
    }) = item.data
    else {
        errors.at(
            &item.ident,
            "`#[cached]` needs a struct with named fields; for other types use `db.value_cache`",
        );
        return None;
    };
    if !item.generics.params.is_empty() {
        errors.at(
            &item.generics,
            "a cached type cannot be generic, since all its forms would share one set of entries",
        );
        return None;
    }
    let mut options = Options::default();
    for argument in arguments {
        match argument {
            Argument::Origin(name, _) if options.origin.is_some() => {
                errors.at(name, "`origin` is given twice")
            }
            Argument::Origin(_, origin) => options.origin = Some(*origin),
            Argument::Other(option) => match *option {
                NestedMeta::Meta(option) => options.take(&option, errors),
                literal => errors.at(literal, "expected an option, such as `ttl = \"10m\"`"),
            },
        }
    }
    Some(Declaration {
        ident: item.ident,
        attrs: item.attrs,
        fields: fields.named.into_iter().collect(),
        options,
    })
}

impl Options {
    fn take(&mut self, option: &Meta, errors: &mut Errors) {
        match option.path().to_token_stream().to_string().as_str() {
            "key" => set(&mut self.key, option, errors),
            "list_by" => set(&mut self.list_by, option, errors),
            "ttl" => set(&mut self.ttl, option, errors),
            "missing_ttl" => set(&mut self.missing_ttl, option, errors),
            "timeout" => set(&mut self.timeout, option, errors),
            "near" => set(&mut self.near, option, errors),
            "when_down" => set(&mut self.when_down, option, errors),
            "name" => set(&mut self.name, option, errors),
            "version" => set(&mut self.version, option, errors),
            "crate" => set(&mut self.krate, option, errors),
            unknown => errors.at(
                option.path(),
                format!(
                    "`#[cached]` has no option `{unknown}`{}",
                    did_you_mean(unknown, OPTIONS)
                ),
            ),
        }
    }
}

fn set<T: FromMeta>(place: &mut Option<Given<T>>, option: &Meta, errors: &mut Errors) {
    if place.is_some() {
        return errors.at(
            option.path(),
            format!("`{}` is given twice", option.path().to_token_stream()),
        );
    }
    let tokens = option
        .require_name_value()
        .map_or(option.to_token_stream(), |option| {
            option.value.to_token_stream()
        });
    *place = errors
        .keep(T::from_meta(option))
        .map(|value| Given { value, tokens });
}
