//! The function with its cache around its body, and the type of the same name that has `invalidate`,
//! `entry`, `clear` and `stats`.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{FnArg, Ident, ReturnType, Type, Visibility, parse_quote};

use super::parse::{Function, Parameter};

pub(super) fn cached(function: &Function) -> TokenStream {
    let (krate, ident) = (&function.options.krate, &function.item.sig.ident);
    let private = quote!(#krate::__private::cache);
    let names = Vec::from_iter(function.parameters.iter().map(|parameter| &parameter.name));
    let [begun, served, turn] =
        ["begun", "served", "turn"].map(|name| Ident::new(name, Span::mixed_site()));

    let mut body = function.item.clone();
    body.sig.ident = format_ident!("__body");
    (body.attrs, body.vis) = (Vec::new(), Visibility::Inherited);
    // The cache uses the `Db` even if the body does not.
    if let Some(FnArg::Typed(db)) = body.sig.inputs.first_mut() {
        db.attrs.push(parse_quote!(#[allow(unused_variables)]));
    }

    let Parameter { name: db, ty, .. } = &function.parameters[0];
    let db = quote_spanned!(ty.span()=> &#db);
    let key = key_of(function);
    let serve = match function.options.refresh {
        Some(_) => {
            let reload = reload(function);
            quote!(#reload #served.refreshed_by(|| __reload(#(&#names),*)))
        }
        None => quote!(#served.returned()),
    };
    let run = match function.options.stale_if_error {
        Some(_) => quote!(run_or_fall_back),
        None => quote!(run),
    };

    let mut outer = function.item.clone();
    for (input, name) in outer.sig.inputs.iter_mut().zip(&names) {
        if let FnArg::Typed(typed) = input {
            *typed.pat = parse_quote!(#name);
        }
    }
    *outer.block = parse_quote!({
        #body
        let #begun = #ident::__cache(#private::db_of(#db)).begin(#key);
        match #begun.await {
            #private::Begun::Served(#served) => { #serve }
            #private::Begun::Load(#turn) => {
                #turn.#run(::std::boxed::Box::pin(__body(#(#names),*))).await
            }
        }
    });
    let (companion, cache) = (companion(function, true), cache(function));
    let assertions = function.options.assertions();
    quote! {
        #outer
        #companion
        impl #ident { #cache }
        #assertions
    }
}

/// The function as it was written, with calls that stand in for the real ones so that its mistake
/// causes no further errors.
pub(super) fn uncached(function: &Function) -> TokenStream {
    let item = &function.item;
    let is_plain =
        item.sig.receiver().is_none() && item.sig.generics.type_params().next().is_none();
    let companion = is_plain.then(|| companion(function, false));
    quote!(#item #companion)
}

fn returned(function: &Function) -> &Type {
    match &function.item.sig.output {
        ReturnType::Type(_, ty) => ty,
        ReturnType::Default => unreachable!("a function that returns nothing is not expanded"),
    }
}

/// The parts of a call's key and the positions of its tags, where the key's parameters are in scope.
fn key_of(function: &Function) -> TokenStream {
    let tags = &function.tags;
    let key = (function.key()).map(|Parameter { name, .. }| quote_spanned!(name.span()=> &#name));
    quote!(&[#(#key),*], &[#(#tags),*])
}

/// The call that gives the function's cache in a scope. It alone needs the function to return a
/// `Result`, so that another type is reported once.
fn cache(function: &Function) -> TokenStream {
    let (options, signature) = (&function.options, &function.item.sig);
    let (krate, returned) = (&options.krate, returned(function));
    let private = quote!(#krate::__private::cache);
    let value = quote!(<#returned as #private::Returned>::Value);
    let name = format!("::{}", signature.ident.unraw());
    let name = quote!(::core::concat!(::core::module_path!(), #name));
    let key = function
        .key()
        .map(|Parameter { name, ty, .. }| quote!(#name: #ty));
    let (version, output) = (options.version, &signature.output);
    let shape = quote!(#version (#(#key),*) #output).to_string();
    let options = options.constant(name, &shape.split_whitespace().collect::<String>(), &value);
    let (generics, bounds) = (&signature.generics, &signature.generics.where_clause);
    let value = quote_spanned!(returned.span()=> _);
    quote! {
        fn __cache #generics(db: &#krate::Db) -> #private::Function<#returned> #bounds {
            #[allow(unused_imports)]
            use #krate::__private::NoEquality as _;
            const OPTIONS: #private::Options = #options;
            #private::function::<Self, #returned, #value>(db, &OPTIONS, |__of| __of.equality())
        }
    }
}

/// The type that has the function's name, and its calls. Unless they are `real`, they only type-check.
fn companion(function: &Function, real: bool) -> TokenStream {
    let (krate, vis) = (&function.options.krate, &function.item.vis);
    let (ident, generics) = (&function.item.sig.ident, &function.item.sig.generics);
    let bounds = &generics.where_clause;
    let db = Ident::new("db", Span::mixed_site());
    let names = function.key().map(|part| &part.name);
    let key = function
        .key()
        .map(|Parameter { name, ty, .. }| quote!(#name: #ty));
    let parameters = quote!(#db: &#krate::Db, #(#key),*);
    let or_stub = |code| {
        if real {
            code
        } else {
            quote!(::core::unreachable!())
        }
    };
    let parts = key_of(function);
    let entry = or_stub(quote!(Self::__cache(#db).entry(#parts)));
    let clear = or_stub(quote!(Self::__cache(#db).clear().await));
    let stats = or_stub(quote!(Self::__cache(#db).stats()));
    let doc = format!("The cache of the function [`{0}`]({0}()).", ident.unraw());
    quote! {
        #[doc = #doc]
        #[allow(non_camel_case_types)]
        #[derive(::core::fmt::Debug)]
        #vis enum #ident {}

        #[allow(dead_code, unused_variables, clippy::all, clippy::pedantic)]
        impl #ident {
            /// Drops the entry of the call with these arguments.
            #vis async fn invalidate #generics(#parameters) -> #krate::Result<()> #bounds {
                Self::entry(#db, #(#names),*).invalidate().await
            }

            /// The entry of the call with these arguments, for a guard's `call`.
            #vis fn entry #generics(#parameters) -> #krate::CacheEntry #bounds {
                #entry
            }

            /// Drops every entry, and says how many there were. It walks the keyspace.
            #vis async fn clear(#db: &#krate::Db) -> #krate::Result<::core::primitive::usize> {
                #clear
            }

            /// Hits, misses, runs of the function's body and errors so far.
            #vis fn stats(#db: &#krate::Db) -> #krate::CacheStats {
                #stats
            }
        }
    }
}

/// A function that calls the body on owned copies of the arguments. It is not `async`, so that rustc
/// can show its future to be `Send` even if the cached function calls itself.
fn reload(function: &Function) -> TokenStream {
    let (krate, generics) = (&function.options.krate, &function.item.sig.generics);
    let (returned, bounds) = (returned(function), &generics.where_clause);
    let (mut parameters, mut copies, mut arguments) = (Vec::new(), Vec::new(), Vec::new());
    for Parameter { name, ty, .. } in &function.parameters {
        parameters.push(quote!(#name: &#ty));
        if is_borrowed(ty) {
            copies.push(
                quote_spanned!(ty.span()=> let #name = ::std::borrow::ToOwned::to_owned(*#name);),
            );
            arguments.push(quote!(::core::borrow::Borrow::borrow(&#name)));
        } else {
            copies
                .push(quote_spanned!(ty.span()=> let #name = ::core::clone::Clone::clone(#name);));
            arguments.push(quote!(#name));
        }
    }
    quote! {
        #[allow(clippy::all, clippy::pedantic)]
        fn __reload #generics(#(#parameters),*) -> #krate::__private::cache::Reload<#returned> #bounds {
            #(#copies)*
            ::std::boxed::Box::pin(async move { __body(#(#arguments),*).await })
        }
    }
}

/// Whether an argument of this type is a reference that ends with the call.
fn is_borrowed(ty: &Type) -> bool {
    match ty {
        Type::Group(group) => is_borrowed(&group.elem),
        Type::Reference(reference) => {
            (reference.lifetime.as_ref()).is_none_or(|it| it.ident != "static")
        }
        _ => false,
    }
}
