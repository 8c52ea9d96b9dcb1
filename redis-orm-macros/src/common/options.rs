//! Reading options, and the kinds of value that they take.

use darling::FromMeta;
use darling::ast::NestedMeta;
use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{Expr, ExprLit, Lit, LitStr, Meta, Path, parse_quote};

use super::{Errors, did_you_mean};

/// Gives `take` each option that is among `known`, once, and reports the rest.
pub(crate) fn read_options(
    items: impl IntoIterator<Item = NestedMeta>,
    known: &[&str],
    errors: &mut Errors,
    mut take: impl FnMut(&str, &Meta) -> darling::Result<()>,
) {
    let mut seen = Vec::new();
    for item in items {
        let NestedMeta::Meta(meta) = &item else {
            errors.at(&item, format!("expected an option: {}", known.join(", ")));
            continue;
        };
        let option = darling::util::path_to_string(meta.path());
        if let Some(fix) = option_of_the_struct(&option, known) {
            errors.at(meta.path(), fix);
        } else if !known.contains(&&*option) {
            let hint = Some(did_you_mean(&option, known)).filter(|hint| !hint.is_empty());
            let hint = hint.unwrap_or_else(|| format!("; the options are {}", known.join(", ")));
            errors.at(meta.path(), format!("no option `{option}`{hint}"));
        } else if seen.contains(&option) {
            let advice = "several fields go in one list, as in [\"a\", \"b\"]";
            errors.at(meta.path(), format!("`{option}` is given twice; {advice}"));
        } else {
            errors.keep(take(&option, meta).map_err(|error| super::wording::reword(error, meta)));
            seen.push(option);
        }
    }
}

/// The advice for an option of `#[model]` that was put on a field.
fn option_of_the_struct(option: &str, known: &[&str]) -> Option<String> {
    let is_misplaced = known.contains(&"json")
        && ["unique", "id", "index", "exclude", "composite"].contains(&option);
    is_misplaced.then(|| format!("`{option}` goes on the struct, and names its fields, as in `#[model({option} = \"field\")]`"))
}

/// The path of the runtime crate: `crate = path`, or `::redis_orm`.
#[derive(Clone)]
pub(crate) struct CratePath(Path);

impl Default for CratePath {
    fn default() -> Self {
        Self(parse_quote!(::redis_orm))
    }
}

impl FromMeta for CratePath {
    fn from_expr(expr: &Expr) -> darling::Result<Self> {
        Path::from_expr(expr).map(Self)
    }
}

impl ToTokens for CratePath {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.0.to_tokens(tokens);
    }
}

/// A duration such as `"1h 30m"`, in whole milliseconds. It expands to a `u64`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Millis(pub(crate) u64);

impl Millis {
    /// A hundred years, which leaves a deadline exact in Lua's doubles.
    const LONGEST: u128 = 100 * 366 * 24 * 3600 * 1000;
}

impl FromMeta for Millis {
    fn from_value(value: &Lit) -> darling::Result<Self> {
        let refuse = |reason: String| {
            darling::Error::custom(format!(
                "{reason}; write a duration such as \"250ms\", \"10m\" or \"1h 30m\""
            ))
            .with_span(value)
        };
        let Lit::Str(text) = value else {
            return Err(refuse("a duration is a string with a unit".to_owned()));
        };
        let text = text.value();
        let duration = humantime::parse_duration(&text)
            .map_err(|_| refuse(format!("{text:?} is not a duration")))?;
        // To `humantime`, "10M" is ten months.
        if text
            .split(|c: char| !c.is_alphabetic())
            .any(|unit| unit == "M")
        {
            return Err(refuse(format!("{text:?} could mean minutes or months")));
        }
        match duration.as_millis() {
            0 if !duration.is_zero() => {
                Err(refuse(format!("{text:?} is shorter than a millisecond")))
            }
            millis if millis > Self::LONGEST => {
                Err(refuse(format!("{text:?} is longer than a hundred years")))
            }
            millis => Ok(Self(millis as u64)),
        }
    }
}

impl ToTokens for Millis {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.0.to_tokens(tokens);
    }
}

/// A duration that is not zero.
#[derive(Clone, Copy)]
pub(crate) struct Positive(pub(crate) Millis);

impl FromMeta for Positive {
    fn from_value(value: &Lit) -> darling::Result<Self> {
        match Millis::from_value(value)? {
            Millis(0) => {
                Err(darling::Error::custom("this must be longer than zero").with_span(value))
            }
            millis => Ok(Self(millis)),
        }
    }
}

/// One field name or several: `"code"` or `["group", "code"]`.
#[derive(Clone)]
pub(crate) struct Names(pub(crate) Vec<LitStr>);

impl FromMeta for Names {
    fn from_expr(expr: &Expr) -> darling::Result<Self> {
        let name = |expr: &Expr| match expr {
            Expr::Lit(ExprLit {
                lit: Lit::Str(name),
                ..
            }) if name.value().contains(',') => {
                let names =
                    Vec::from_iter(name.value().split(',').map(|name| name.trim().to_owned()));
                Err(
                    darling::Error::custom(format!("several fields go in a list, as in {names:?}"))
                        .with_span(expr),
                )
            }
            Expr::Lit(ExprLit {
                lit: Lit::Str(name),
                ..
            }) => Ok(name.clone()),
            _ => Err(
                darling::Error::custom("expected a field's name in quotes, such as \"id\"")
                    .with_span(expr),
            ),
        };
        match expr {
            Expr::Group(group) => Self::from_expr(&group.expr),
            Expr::Array(names) => names
                .elems
                .iter()
                .map(name)
                .collect::<Result<_, _>>()
                .map(Self),
            _ => Ok(Self(vec![name(expr)?])),
        }
    }
}
