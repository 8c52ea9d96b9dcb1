//! The rules of a cached function that its syntax shows. Its types are left to rustc.

use syn::{GenericParam, ReturnType, Type};

use super::parse::Function;
use crate::common::Errors;

/// Reports the first thing, if any, that keeps the function from being cached.
pub(super) fn can_be_cached(function: &Function, errors: &mut Errors) -> bool {
    errors.keep(signature(function)).is_some()
}

fn signature(function: &Function) -> syn::Result<()> {
    let signature = &function.item.sig;
    let refuse =
        |tokens: &dyn quote::ToTokens, message| Err(syn::Error::new_spanned(tokens, message));
    if let Some(receiver) = signature.receiver() {
        let message = "`#[cached]` cannot go on a method; write a free function, and pass it the receiver as a `#[skip]` parameter";
        return refuse(receiver, message);
    }
    if signature.asyncness.is_none() {
        let message = "a `#[cached]` function waits for Redis; make it an `async fn`";
        return refuse(&signature.fn_token, message);
    }
    if function.parameters.is_empty() {
        let message = "a `#[cached]` function needs the `Db` as its first parameter; add `db: &Db`";
        return refuse(&signature.ident, message);
    }
    let mut generics = signature.generics.params.iter();
    if let Some(generic) = generics.find(|param| !matches!(param, GenericParam::Lifetime(_))) {
        let message = "a cached function cannot be generic, since all its forms would share one set of entries";
        return refuse(generic, message);
    }
    if matches!(signature.output, ReturnType::Default) {
        let message = "a `#[cached]` function must return a `Result`, whose value is cached";
        return refuse(&signature.ident, message);
    }
    for parameter in function
        .parameters
        .iter()
        .filter(|_| function.options.refresh.is_some())
    {
        if matches!(&parameter.ty, Type::Reference(reference) if reference.mutability.is_some()) {
            let message = "`refresh` runs the function again on clones of its arguments, so none can be `&mut`; \
                           pass something that is `Clone`, such as a pool";
            return refuse(&parameter.ty, message);
        }
    }
    Ok(())
}
