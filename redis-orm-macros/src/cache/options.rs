//! The options of `#[cached]`: reading them, the rules among them, and the constant that they become.

use darling::FromMeta;
use darling::ast::NestedMeta;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Expr, Ident, LitStr, Meta, MetaNameValue, Path, Token, Type};

use crate::common::{CratePath, Errors, Millis, Names, Positive, did_you_mean, read_options};

const OPTIONS: [&str; 16] = [
    "origin",
    "key",
    "list_by",
    "ttl",
    "missing_ttl",
    "timeout",
    "near",
    "when_down",
    "tags",
    "reads",
    "refresh",
    "stale_if_error",
    "ttl_with",
    "name",
    "version",
    "crate",
];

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
    ttl: Option<Positive>,
    missing_ttl: Option<Millis>,
    timeout: Option<Positive>,
    near: Option<Given<u64>>,
    when_down: Option<Given<String>>,
    pub(super) tags: Vec<LitStr>,
    reads: Vec<Path>,
    pub(super) refresh: Option<Given<Positive>>,
    pub(super) stale_if_error: Option<Given<Positive>>,
    ttl_with: Option<Path>,
    name: Option<Given<String>>,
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

impl Options {
    /// Reads and checks the options. `refused` names those that this item cannot have, each with the reason.
    pub(super) fn read(
        args: TokenStream,
        refused: &[(&str, &str)],
        errors: &mut Errors,
    ) -> Option<Self> {
        let list = |input: ParseStream| input.parse_terminated(option, Token![,]);
        let (items, mut options) = (errors.keep(list.parse2(args))?, Self::default());
        read_options(items, &OPTIONS, errors, |name, meta| {
            match refused.iter().find(|(option, _)| *option == name) {
                Some((_, reason)) => Err(darling::Error::custom(reason).with_span(meta.path())),
                None => options.take(name, meta),
            }
        });
        options.words_are_known(errors);
        Some(options)
    }

    fn take(&mut self, name: &str, meta: &Meta) -> darling::Result<()> {
        match name {
            "origin" => {
                self.origin = Some(syn::parse2(
                    meta.require_name_value()?.value.to_token_stream(),
                )?)
            }
            "key" => self.key = given(meta)?,
            "list_by" => self.list_by = given(meta)?,
            "ttl" => self.ttl = FromMeta::from_meta(meta)?,
            "missing_ttl" => self.missing_ttl = FromMeta::from_meta(meta)?,
            "timeout" => self.timeout = FromMeta::from_meta(meta)?,
            "near" => self.near = given(meta)?,
            "when_down" => self.when_down = given(meta)?,
            "tags" => self.tags = Names::from_meta(meta)?.0,
            "reads" => self.reads = models(&meta.require_name_value()?.value)?,
            "refresh" => self.refresh = given(meta)?,
            "stale_if_error" => self.stale_if_error = given(meta)?,
            "ttl_with" => self.ttl_with = FromMeta::from_meta(meta)?,
            "name" => self.name = given(meta)?,
            "version" => self.version = FromMeta::from_meta(meta)?,
            _ => self.krate = FromMeta::from_meta(meta)?,
        }
        Ok(())
    }

    fn words_are_known(&self, errors: &mut Errors) {
        if let Some(when_down) = self.when_down.as_ref().filter(|word| word.value != "write") {
            errors.at(
                &when_down.tokens,
                "`when_down` can only be \"write\"; leave it out to refuse writes while Redis is down",
            );
        }
        if let Some(name) = self.name.as_ref().filter(|name| name.value.is_empty()) {
            errors.at(&name.tokens, "a cache's name cannot be empty");
        }
    }

    /// The position of each tag among the names of the key's `parts`. It removes the tags that have none.
    pub(super) fn locate_tags(&mut self, parts: &[String], errors: &mut Errors) -> Vec<usize> {
        let mut positions = Vec::new();
        self.tags.retain(|tag| {
            let name = tag.value();
            let at = parts.iter().position(|part| *part == name);
            if at.is_none() {
                let hint = Some(did_you_mean(&name, parts)).filter(|hint| !hint.is_empty());
                let hint = hint.unwrap_or_else(|| format!("; the key has: {}", parts.join(", ")));
                errors.at(
                    tag,
                    format!("the tag `{name}` is not a part of the key{hint}"),
                );
            }
            positions.extend(at);
            at.is_some()
        });
        positions
    }

    /// The runtime's `Options`, as a constant expression. `value` is the type that is cached.
    pub(super) fn constant(
        &self,
        default_name: TokenStream,
        shape: &str,
        value: &impl ToTokens,
    ) -> TokenStream {
        let Self { krate, tags, .. } = self;
        let name = self.name.as_ref().map(|name| name.value.to_token_stream());
        let (name_is_default, name) = (name.is_none(), name.unwrap_or(default_name));
        let [ttl, timeout] = [self.ttl, self.timeout].map(|given| optional(given.map(|it| it.0)));
        let [refresh, stale_if_error] = [&self.refresh, &self.stale_if_error]
            .map(|given| optional(given.as_ref().map(|it| it.value.0)));
        let missing_ttl = optional(self.missing_ttl);
        let near = self.near.as_ref().map_or(0, |near| near.value);
        let write_when_down = self.when_down.is_some();
        let ttl_with =
            optional(self.ttl_with.as_ref().map(
                |own| quote!(|__row| #krate::__private::cache::ttl_with::<#value>(__row, #own)),
            ));
        let reads =
            (self.reads.iter()).map(|model| quote!(<#model as #krate::Watchable>::__shards));
        quote! {
            #krate::__private::cache::Options {
                name: #name,
                name_is_default: #name_is_default,
                shape: #shape,
                ttl: #ttl,
                missing_ttl: #missing_ttl,
                timeout: #timeout,
                near: #near,
                write_when_down: #write_when_down,
                refresh: #refresh,
                stale_if_error: #stale_if_error,
                ttl_with: #ttl_with,
                tags: &[#(#tags),*],
                reads: &[#(#reads),*],
            }
        }
    }

    /// The rules that need what only the runtime knows: its cargo features, and the default `ttl`.
    pub(super) fn assertions(&self) -> TokenStream {
        let krate = &self.krate;
        let near = self.near.iter().map(|near| {
            let has_near = quote!(#krate::__private::cache::HAS_NEAR);
            quote_spanned! {near.tokens.span()=>
                const _: () = ::core::assert!(#has_near, "`near` needs the `near` feature of redis-orm");
            }
        });
        let refresh = self.refresh.iter().map(|refresh| {
            let (after, ttl) = (refresh.value.0, optional(self.ttl.map(|ttl| ttl.0)));
            let has_own = self.ttl_with.is_some();
            let is_shorter = quote!(#after < #krate::__private::cache::ttl_or_default(#ttl, #has_own));
            quote_spanned! {refresh.tokens.span()=>
                const _: () = ::core::assert!(
                    #is_shorter,
                    "`refresh` must be shorter than `ttl`, or entries expire before it; shorten it, or set a longer `ttl`",
                );
            }
        });
        quote!(#(#near)* #(#refresh)*)
    }
}

fn given<T: FromMeta>(meta: &Meta) -> darling::Result<Option<Given<T>>> {
    let (value, tokens) = (
        T::from_meta(meta)?,
        meta.require_name_value()?.value.to_token_stream(),
    );
    Ok(Some(Given { value, tokens }))
}

/// One model or several: `Ticket` or `[Ticket, Comment]`.
fn models(expr: &Expr) -> darling::Result<Vec<Path>> {
    match expr {
        Expr::Group(group) => models(&group.expr),
        Expr::Array(all) => all.elems.iter().map(Path::from_expr).collect(),
        _ => Ok(vec![Path::from_expr(expr)?]),
    }
}

fn optional(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}
