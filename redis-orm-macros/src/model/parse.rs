//! The options and the fields, as they are written.

use darling::FromMeta;
use darling::ast::NestedMeta;
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{Attribute, Data, DeriveInput, Expr, Fields, Ident, LitInt, LitStr, Meta, Path, Token};

use crate::common::{CratePath, Errors, Millis, Names, read_options};

const MOST_SHARDS: usize = 1024;

pub(super) struct Declared<'a> {
    pub(super) ident: &'a Ident,
    pub(super) options: Options,
    pub(super) fields: Vec<Field<'a>>,
}

#[derive(Default)]
pub(super) struct Options {
    pub(super) name: Option<LitStr>,
    pub(super) id: Option<Names>,
    pub(super) unique: Vec<Names>,
    pub(super) composite: Vec<Names>,
    pub(super) exclude: Option<Names>,
    /// With the option's own name, to point at.
    pub(super) index: Option<(Path, Names)>,
    pub(super) ttl: Option<Millis>,
    pub(super) validate: Option<Path>,
    pub(super) before_save: Option<Path>,
    pub(super) near: Option<(LitInt, u64)>,
    pub(super) shards: Option<(LitInt, usize)>,
    pub(super) runtime: CratePath,
}

pub(super) struct Field<'a> {
    pub(super) syntax: &'a syn::Field,
    pub(super) ident: &'a Ident,
    pub(super) rename: Option<LitStr>,
    pub(super) json: Option<Path>,
    pub(super) default: Option<Path>,
    pub(super) ignore_case: Option<Path>,
    pub(super) words: Option<Path>,
    /// With the option's own name, and whether it cascades.
    pub(super) on_delete: Option<(Path, bool)>,
    pub(super) created: Option<Path>,
    pub(super) updated: Option<Path>,
}

impl Field<'_> {
    pub(super) fn name(&self) -> String {
        self.ident.unraw().to_string()
    }

    pub(super) fn stored_name(&self) -> String {
        self.rename
            .as_ref()
            .map_or_else(|| self.name(), LitStr::value)
    }
}

pub(super) fn parse<'a>(input: &'a DeriveInput, errors: &mut Errors) -> Option<Declared<'a>> {
    let Data::Struct(syn::DataStruct {
        fields: Fields::Named(fields),
        ..
    }) = &input.data
    else {
        errors.at(&input.ident, "a model is a struct with named fields");
        return None;
    };
    if !input.generics.params.is_empty() {
        errors.at(
            &input.generics,
            "a model has one stored form, so it cannot be generic or borrow",
        );
        return None;
    }
    let fields = fields
        .named
        .iter()
        .filter_map(|syntax| field(syntax, errors))
        .collect();
    Some(Declared {
        ident: &input.ident,
        options: options(&input.attrs, errors),
        fields,
    })
}

/// [`read_options`], for the attributes called `name`.
fn each_option(
    attributes: &[Attribute],
    name: &str,
    known: &[&str],
    errors: &mut Errors,
    take: impl FnMut(&str, &Meta) -> darling::Result<()>,
) {
    let lists = attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident(name));
    let lists = lists
        .map(|list| list.parse_args_with(Punctuated::<NestedMeta, Token![,]>::parse_terminated));
    let items: Vec<_> = lists
        .filter_map(|items| errors.keep(items))
        .flatten()
        .collect();
    read_options(items, known, errors, take);
}

fn options(attributes: &[Attribute], errors: &mut Errors) -> Options {
    let known = [
        "name",
        "id",
        "unique",
        "composite",
        "exclude",
        "index",
        "ttl",
        "validate",
        "before_save",
        "near",
        "shards",
        "crate",
    ];
    let mut options = Options::default();
    each_option(attributes, "__model", &known, errors, |option, meta| {
        match option {
            "name" => options.name = Some(FromMeta::from_meta(meta)?),
            "id" => options.id = Some(FromMeta::from_meta(meta)?),
            "unique" => options.unique = Constraints::from_meta(meta)?.0,
            "composite" => options.composite = Constraints::from_meta(meta)?.0,
            "exclude" => options.exclude = Some(FromMeta::from_meta(meta)?),
            "index" => options.index = Some((meta.path().clone(), FromMeta::from_meta(meta)?)),
            "ttl" => options.ttl = Some(lifetime(meta)?),
            "validate" => options.validate = Some(FromMeta::from_meta(meta)?),
            "before_save" => options.before_save = Some(FromMeta::from_meta(meta)?),
            "near" => options.near = Some((FromMeta::from_meta(meta)?, FromMeta::from_meta(meta)?)),
            "shards" => options.shards = Some(shards(meta)?),
            _ => options.runtime = FromMeta::from_meta(meta)?,
        }
        Ok(())
    });
    options
}

fn lifetime(meta: &Meta) -> darling::Result<Millis> {
    match Millis::from_meta(meta)? {
        Millis(0) => Err(darling::Error::custom(
            "a lifetime of zero keeps nothing; leave `ttl` out to keep records for good",
        )),
        millis => Ok(millis),
    }
}

fn cascades(meta: &Meta) -> darling::Result<bool> {
    match String::from_meta(meta).as_deref() {
        Ok("cascade") => Ok(true),
        Ok("restrict") => Ok(false),
        _ => Err(darling::Error::custom(
            "write `on_delete = \"restrict\"` or `on_delete = \"cascade\"`",
        )),
    }
}

fn shards(meta: &Meta) -> darling::Result<(LitInt, usize)> {
    let literal = LitInt::from_meta(meta)?;
    match literal.base10_parse() {
        Ok(count @ 1..=MOST_SHARDS) => Ok((literal, count)),
        _ => Err(
            darling::Error::custom(format!("`shards` is a number from 1 to {MOST_SHARDS}"))
                .with_span(&literal),
        ),
    }
}

fn field<'a>(syntax: &'a syn::Field, errors: &mut Errors) -> Option<Field<'a>> {
    let ident = syntax.ident.as_ref()?;
    let mut field = Field {
        syntax,
        ident,
        rename: None,
        json: None,
        default: None,
        ignore_case: None,
        words: None,
        on_delete: None,
        created: None,
        updated: None,
    };
    each_option(
        &syntax.attrs,
        "field",
        &[
            "json",
            "default",
            "rename",
            "ignore_case",
            "words",
            "created",
            "updated",
            "on_delete",
        ],
        errors,
        |option, meta| {
            let flag = || meta.require_path_only().cloned().map(Some);
            match option {
                "json" => field.json = flag()?,
                "default" => field.default = flag()?,
                "ignore_case" => field.ignore_case = flag()?,
                "words" => field.words = flag()?,
                "on_delete" => field.on_delete = Some((meta.path().clone(), cascades(meta)?)),
                "created" => field.created = flag()?,
                "updated" => field.updated = flag()?,
                _ => field.rename = Some(FromMeta::from_meta(meta)?),
            }
            Ok(())
        },
    );
    Some(field)
}

/// `"a"`, `("a", "b")`, or a list of either.
struct Constraints(Vec<Names>);

impl FromMeta for Constraints {
    fn from_expr(expr: &Expr) -> darling::Result<Self> {
        let constraint = |expr: &Expr| match expr {
            Expr::Tuple(tuple) => Names::from_expr(&{
                let parts = &tuple.elems;
                syn::parse_quote!([#parts])
            }),
            Expr::Paren(inner) => Names::from_expr(&inner.expr),
            _ => Names::from_expr(expr),
        };
        match expr {
            Expr::Group(group) => Self::from_expr(&group.expr),
            Expr::Array(list) => list
                .elems
                .iter()
                .map(constraint)
                .collect::<Result<_, _>>()
                .map(Self),
            _ => Ok(Self(vec![constraint(expr)?])),
        }
    }
}
