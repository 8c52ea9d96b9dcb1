//! The rules for a workflow's inputs that their syntax shows. The rest is left to rustc.

use quote::{ToTokens, quote};
use syn::visit::{self, Visit};
use syn::{Attribute, Lifetime, Type, TypeReference};

use super::parse::Binding;
use crate::common::Errors;

/// Reports each input that cannot be stored as it is declared.
pub(super) fn check(inputs: &mut [Binding], errors: &mut Errors) {
    for input in inputs {
        for attribute in input
            .attributes
            .extract_if(.., |attribute| changes_storage(attribute))
        {
            errors.at(attribute, "every input is stored as it is; make the input a struct, and put this on its field");
        }
        if borrows(&input.ty) {
            let message = "an input is stored with its run, so it cannot borrow; use an owned type, such as `String` or `Vec<T>`";
            input.ty = refused(&input.ty, message, errors);
        }
    }
}

pub(super) fn changes_storage(attribute: &Attribute) -> bool {
    attribute.path().is_ident("serde") || attribute.path().is_ident("cfg")
}

/// Reports a mistake, and gives a type that stands for it. Rustc says nothing more of code that uses that type.
pub(super) fn refused(tokens: impl ToTokens, message: &str, errors: &mut Errors) -> Type {
    let error = syn::Error::new_spanned(tokens, message);
    // In place of a type the error would be read as `()`, but as a length it makes the type unknown.
    let length = error.to_compile_error();
    let ty = Type::Verbatim(quote!([(); #length]));
    errors.push(error);
    ty
}

/// Whether the type holds a reference, or any lifetime but `'static`.
pub(super) fn borrows(ty: &Type) -> bool {
    struct Search(bool);

    impl Visit<'_> for Search {
        fn visit_type_reference(&mut self, _: &TypeReference) {
            self.0 = true;
        }

        fn visit_lifetime(&mut self, lifetime: &Lifetime) {
            self.0 |= lifetime.ident != "static";
        }
    }

    let mut search = Search(false);
    visit::visit_type(&mut search, ty);
    search.0
}
