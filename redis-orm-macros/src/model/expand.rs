//! The field constants and the `Model` impl.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::Ident;
use syn::spanned::Spanned;

use super::check::Model;
use super::parse::Field;

pub(super) fn expand(model: &Model<'_>) -> TokenStream {
    let Model {
        ident,
        name,
        options,
        fields,
        id,
        unique,
        composite,
        ..
    } = model;
    let runtime = &options.runtime;
    let columns = (0..fields.len()).map(|at| column(model, at));
    let idents: Vec<_> = fields.iter().map(|field| field.ident).collect();
    let constants: Vec<_> = fields.iter().map(constant).collect();
    let (id_type, id_value) = id_of(model);
    let generated_id =
        (id.is_empty() && constants.iter().all(|constant| constant != "ID")).then(|| {
            quote! {
                /// The generated id, for queries.
                pub const ID: __orm::model::GeneratedId<Self> = __orm::model::GeneratedId::NEW;
            }
        });
    let is_default_name = options.name.is_none();
    let ttl = options.ttl.map_or(0, |ttl| ttl.0);
    let shards = options.shards.as_ref().map_or(1, |(_, count)| *count);
    let validate = options.validate.as_ref().map(|rule| {
        let call = quote_spanned!(rule.span()=> __model::validate(self, #rule));
        quote!(fn __validate(&self) -> ::core::result::Result<(), __model::Invalid> { #call })
    });
    let hooks = hooks(model);
    let position = |has: fn(&Field<'_>) -> bool| match fields.iter().position(has) {
        Some(at) => quote!(::core::option::Option::Some(#at)),
        None => quote!(::core::option::Option::None),
    };
    let (created, updated) = (
        position(|field| field.created.is_some()),
        position(|field| field.updated.is_some()),
    );
    let near = options.near.as_ref().map_or(0, |(_, records)| *records);
    let needs_near = options.near.as_ref().map(|(literal, _)| {
        let has_near = quote!(__model::HAS_NEAR);
        quote_spanned!(literal.span()=> const _: () = ::core::assert!(#has_near, "`near` needs the `near` feature of redis-orm");)
    });
    let referable = (ttl == 0 && shards == 1).then(|| {
        quote! {
            #[automatically_derived]
            impl __orm::model::Referable for #ident { const __NAME: &'static ::core::primitive::str = #name; }
        }
    });
    let own_id = (!id.is_empty()).then(|| quote!(__orm::model::OwnId));
    let replaceable =
        (!id.is_empty() || !unique.is_empty()).then(|| quote!(__orm::model::Replaceable));
    let abilities = own_id.into_iter().chain(replaceable);
    quote! {
        const _: () = {
            use #runtime as __orm;
            use __orm::__private::model as __model;

            #[allow(dead_code, unreachable_pub)]
            impl #ident { #(#columns)* #generated_id }

            #[automatically_derived]
            impl __orm::Model for #ident {
                type Id = #id_type;

                fn __schema() -> &'static __model::Schema {
                    static __SCHEMA: ::std::sync::OnceLock<__model::Schema> = ::std::sync::OnceLock::new();
                    __SCHEMA.get_or_init(|| __model::schema_of::<Self>(
                        __model::Options {
                            name: #name, is_default_name: #is_default_name,
                            id: &[#(#id),*], unique: &[#(&[#(#unique),*]),*], ttl: #ttl, shards: #shards,
                            composite: &[#(&[#(#composite),*]),*], created: #created, updated: #updated, near: #near,
                        },
                        &[#(Self::#constants.spec()),*],
                    ))
                }

                fn __id(&self) -> #id_type { #id_value }

                fn __write(&self, __out: &mut __model::Writer) {
                    #(__out.field(Self::#constants, &self.#idents);)*
                }

                fn __read(__row: &__model::Reader<'_>) -> ::core::result::Result<Self, __model::BadField> {
                    ::core::result::Result::Ok(Self { #(#idents: __row.field(Self::#constants)?,)* })
                }

                #validate
                #hooks
            }

            #needs_near
            #referable

            #(
                #[automatically_derived]
                impl #abilities for #ident {}
            )*
        };
    }
}

/// The methods behind `before_save`, `created` and `updated`.
fn hooks(
    Model {
        options, fields, ..
    }: &Model<'_>,
) -> TokenStream {
    let before_save = options.before_save.as_ref().map(|hook| {
        let call = quote_spanned!(hook.span()=> __model::before_save(self, #hook));
        quote!(fn __before_save(&mut self) { #call })
    });
    let stamps = Vec::from_iter(
        fields
            .iter()
            .filter(|field| field.created.is_some() || field.updated.is_some()),
    );
    if stamps.is_empty() {
        return quote!(#before_save);
    }
    let sets = stamps.iter().map(
        |Field {
             ident,
             syntax,
             updated,
             ..
         }| {
            let (ty, always) = (&syntax.ty, updated.is_some());
            let at = quote_spanned!(ty.span()=> <#ty as __orm::Moment>::at);
            quote!(if __is_new | #always { self.#ident = #at(__now); })
        },
    );
    let (idents, constants) = (
        stamps.iter().map(|field| field.ident),
        stamps.iter().map(|field| constant(field)),
    );
    quote! {
        #before_save

        fn __stamp(&mut self, __now: ::std::time::SystemTime, __is_new: ::core::primitive::bool) { #(#sets)* }

        fn __restore_stamps(&mut self, __row: &__model::Reader<'_>) -> ::core::result::Result<(), __model::BadField> {
            #(self.#idents = __row.field(Self::#constants)?;)*
            ::core::result::Result::Ok(())
        }
    }
}

fn constant(field: &Field<'_>) -> Ident {
    Ident::new(
        &field.name().to_uppercase(),
        Span::call_site().located_at(field.ident.span()),
    )
}

fn column(model: &Model<'_>, at: usize) -> TokenStream {
    let field = &model.fields[at];
    let (syn::Field { vis, ty, .. }, ident) = (field.syntax, field.ident);
    let (kind, codec) = kind_and_codec(model, at);
    let (kind, codec) = (format_ident!("{kind}"), Ident::new(codec, ty.span()));
    let equality = (codec == "json").then(|| quote!(__orm::__private::equality!(#ty)));
    let codec = quote_spanned!(ty.span()=> __model::#codec::<#ty>(#equality));
    let default = field
        .default
        .as_ref()
        .map(|option| quote_spanned!(option.span()=> .or_default()));
    let fold = field
        .ignore_case
        .as_ref()
        .map(|option| quote_spanned!(option.span()=> .ignoring_case()));
    let on_delete = field
        .on_delete
        .as_ref()
        .map(|(option, cascades)| quote_spanned!(option.span()=> .on_delete(#cascades)));
    let (constant, stored) = (constant(field), field.stored_name());
    let doc = format!("The field `{}`, for queries and updates.", field.name());
    quote! {
        #[doc = #doc]
        #vis const #constant: __orm::model::Column<Self, #ty, __orm::model::kind::#kind> =
            __orm::model::Column::new(#at, #stored, #codec #default #fold #on_delete, |__record| &mut __record.#ident);
    }
}

fn kind_and_codec(model: &Model<'_>, at: usize) -> (&'static str, &'static str) {
    match () {
        () if model.id == [at] => ("Id", "indexed"),
        () if model.id.contains(&at) => ("IdPart", "indexed"),
        () if model.unique.iter().any(|constraint| *constraint == [at]) => ("Unique", "scalar"),
        () if model
            .unique
            .iter()
            .chain(&model.composite)
            .any(|index| index.contains(&at)) =>
        {
            ("Indexed", "scalar")
        }
        () if model.fields[at].json.is_some() => ("Unindexed", "json"),
        () if model.fields[at].words.is_some() => ("Words", "words"),
        () if model.indexed[at] => ("Indexed", "indexed"),
        () => ("Unindexed", "stored"),
    }
}

/// The id's type, and the expression that gives a value's id.
fn id_of(model: &Model<'_>) -> (TokenStream, TokenStream) {
    let parts = model.id.iter().map(|&at| &model.fields[at]);
    let types = parts.clone().map(|field| &field.syntax.ty);
    let values = parts.map(|Field { ident, .. }| quote!(::core::clone::Clone::clone(&self.#ident)));
    match model.id.len() {
        0 => (quote!(__orm::Id<Self>), quote!(__orm::Id::generate())),
        1 => (quote!(#(#types)*), quote!(#(#values)*)),
        _ => (quote!((#(#types),*)), quote!((#(#values),*))),
    }
}
