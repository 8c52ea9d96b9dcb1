//! The struct and its options, as they were written.

use proc_macro2::TokenStream;
use syn::{Attribute, Data, DeriveInput, Field, Fields, Ident};

use super::options::Options;
use crate::common::Errors;

pub(super) struct Declaration {
    pub(super) ident: Ident,
    pub(super) attrs: Vec<Attribute>,
    pub(super) fields: Vec<Field>,
    pub(super) options: Options,
}

pub(super) fn declaration(item: TokenStream, errors: &mut Errors) -> Option<Declaration> {
    let item: DeriveInput = errors.keep(syn::parse2(item))?;
    let attribute = item
        .attrs
        .iter()
        .find(|attr| attr.path().is_ident("__cached"))?;
    let args = errors.keep(attribute.meta.require_list())?.tokens.clone();
    let options = Options::read(args, &[], errors)?;
    let Data::Struct(syn::DataStruct {
        fields: Fields::Named(fields),
        ..
    }) = item.data
    else {
        errors.at(
            &item.ident,
            "`#[cached]` needs a struct with named fields, or a function; for other types use `db.value_cache`",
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
    Some(Declaration {
        ident: item.ident,
        attrs: item.attrs,
        fields: fields.named.into_iter().collect(),
        options,
    })
}
