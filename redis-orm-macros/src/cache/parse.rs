//! The struct and its options, as they were written.

use darling::FromMeta;
use darling::ast::NestedMeta;
use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::parse::ParseStream;
use syn::{
    Attribute, Data, DeriveInput, Expr, Field, Fields, Ident, LitStr, Meta, MetaNameValue, Token,
    Type,
};

use crate::common::{CratePath, Errors, Millis, Names, Positive, read_options};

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
    pub(super) ttl: Option<Millis>,
    pub(super) missing_ttl: Option<Millis>,
    pub(super) timeout: Option<Millis>,
    pub(super) near: Option<Given<u64>>,
    pub(super) when_down: Option<Given<String>>,
    pub(super) name: Option<Given<String>>,
    pub(super) version: u64,
    pub(super) krate: CratePath,
}

/// An option. That of `origin` is a type, such as `Store<Postgres>`, and not an expression.
fn option(input: ParseStream) -> syn::Result<NestedMeta> {
    if !input
        .fork()
        .parse::<Ident>()
        .is_ok_and(|name| name == "origin")
    {
        return input.parse();
    }
    let (path, eq_token) = (input.parse()?, input.parse()?);
    let origin: Type = if input.peek(LitStr) {
        input.parse::<LitStr>()?.parse()?
    } else {
        input.parse()?
    };
    let value = Expr::Verbatim(origin.to_token_stream());
    Ok(NestedMeta::Meta(Meta::NameValue(MetaNameValue {
        path,
        eq_token,
        value,
    })))
}

pub(super) fn declaration(item: TokenStream, errors: &mut Errors) -> Option<Declaration> {
    let item: DeriveInput = errors.keep(syn::parse2(item))?;
    let attribute = item
        .attrs
        .iter()
        .find(|attr| attr.path().is_ident("__cached"))?;
    let list = |input: ParseStream| input.parse_terminated(option, Token![,]);
    let items = errors.keep(attribute.parse_args_with(list))?;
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
    read_options(items, &OPTIONS, errors, |name, meta| {
        options.take(name, meta)
    });
    Some(Declaration {
        ident: item.ident,
        attrs: item.attrs,
        fields: fields.named.into_iter().collect(),
        options,
    })
}

impl Options {
    fn take(&mut self, name: &str, meta: &Meta) -> darling::Result<()> {
        match name {
            "origin" => {
                self.origin = Some(syn::parse2(
                    meta.require_name_value()?.value.to_token_stream(),
                )?)
            }
            "key" => self.key = given(meta)?,
            "list_by" => self.list_by = given(meta)?,
            "ttl" => self.ttl = Some(Positive::from_meta(meta)?.0),
            "missing_ttl" => self.missing_ttl = FromMeta::from_meta(meta)?,
            "timeout" => self.timeout = Some(Positive::from_meta(meta)?.0),
            "near" => self.near = given(meta)?,
            "when_down" => self.when_down = given(meta)?,
            "name" => self.name = given(meta)?,
            "version" => self.version = FromMeta::from_meta(meta)?,
            _ => self.krate = FromMeta::from_meta(meta)?,
        }
        Ok(())
    }
}

fn given<T: FromMeta>(meta: &Meta) -> darling::Result<Option<Given<T>>> {
    let (value, tokens) = (
        T::from_meta(meta)?,
        meta.require_name_value()?.value.to_token_stream(),
    );
    Ok(Some(Given { value, tokens }))
}
