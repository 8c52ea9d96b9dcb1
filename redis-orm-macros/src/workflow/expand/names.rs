//! The names that generated code gives to its own variables and constants.

use proc_macro2::Span;
use quote::format_ident;
use syn::Ident;

/// A variable that the user's expressions cannot see.
pub(in crate::workflow) fn hidden(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

pub(super) fn input_constant(position: usize) -> Ident {
    format_ident!("__INPUT_{position}")
}
