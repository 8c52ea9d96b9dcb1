//! Reporting every mistake in one build.

use std::fmt::Display;

use proc_macro2::TokenStream;
use quote::ToTokens;

#[derive(Default)]
pub(crate) struct Errors(Vec<syn::Error>);

impl Errors {
    /// Reports a mistake, underlining the user's own `tokens`.
    pub(crate) fn at(&mut self, tokens: impl ToTokens, message: impl Display) {
        self.push(syn::Error::new_spanned(tokens, message));
    }

    pub(crate) fn push(&mut self, error: impl Into<syn::Error>) {
        self.0.push(error.into());
    }

    /// The value, or `None` once its error is reported.
    pub(crate) fn keep<T>(&mut self, result: Result<T, impl Into<syn::Error>>) -> Option<T> {
        result.map_err(|error| self.push(error)).ok()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl ToTokens for Errors {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(self.0.iter().map(syn::Error::to_compile_error));
    }
}

/// "; did you mean `name`?" for the candidate nearest to `typed`, or nothing if none is near.
pub(crate) fn did_you_mean(
    typed: &str,
    candidates: impl IntoIterator<Item = impl AsRef<str>>,
) -> String {
    let distance = |candidate: &str| {
        strsim::damerau_levenshtein(&typed.to_lowercase(), &candidate.to_lowercase())
    };
    let near = candidates
        .into_iter()
        .filter(|candidate| distance(candidate.as_ref()) <= typed.len().div_ceil(3));
    let nearest = near.min_by_key(|candidate| distance(candidate.as_ref()));
    nearest
        .map(|name| format!("; did you mean `{}`?", name.as_ref()))
        .unwrap_or_default()
}
