//! The function with its cache around its body, and the type of the same name that has `invalidate`,
//! `entry`, `clear` and `stats`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{FnArg, Ident, ReturnType, Type, Visibility, parse_quote};

use super::parse::{Function, Parameter};

pub(super) fn cached(function: &Function) -> TokenStream {
    let (krate, ident) = (&function.options.krate, &function.item.sig.ident);
    let private = quote!(#krate::__private::cache);
    let names = Vec::from_iter(function.parameters.iter().map(|parameter| &parameter.name));
    let [value, due, turn, entry, body_run] =
        ["value", "due", "turn", "entry", "run"].map(|name| Ident::new(name, Span::mixed_site()));

    let mut body = function.item.clone();
    body.sig.ident = format_ident!("__body");
    (body.attrs, body.vis) = (Vec::new(), Visibility::Inherited);
    // The cache uses the `Db` even if the body does not.
    if let Some(FnArg::Typed(db)) = body.sig.inputs.first_mut() {
        db.attrs.push(parse_quote!(#[allow(unused_variables)]));
    }

    let Parameter { name: db, ty, .. } = &function.parameters[0];
    let db = quote_spanned!(ty.span()=> &#db);
    let entry_of_call = entry_of(function, quote!(#private::db_of(#db)));
    let refresh = match function.options.refresh {
        Some(_) => {
            let reload = reload(function);
            quote! {
                #reload
                if let ::core::option::Option::Some(#due) = #due {
                    #due.refresh(__reload(#(&#names),*));
                }
            }
        }
        None => quote!(let _ = #due;),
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
    let (returned, value_type) = (returned(function), value_type(function));
    *outer.block = parse_quote!({
        #body
        let #entry = #entry_of_call;
        match #private::Begun::<#value_type>::at(#entry).await {
            #private::Begun::Served(#value, #due) => {
                #refresh
                #returned::from_result(::core::result::Result::Ok(#value))
            }
            #private::Begun::Load(#turn) => {
                let #body_run = async move { #returned::into_result(__body(#(#names),*).await) };
                #returned::from_result(#turn.#run(::std::boxed::Box::pin(#body_run)).await)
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

/// The return type as a `Result`. Every use goes through this, so that another type is reported once.
fn returned(function: &Function) -> TokenStream {
    let krate = &function.options.krate;
    match &function.item.sig.output {
        ReturnType::Type(_, ty) => {
            quote_spanned!(ty.span()=> <#ty as #krate::__private::cache::Returned>)
        }
        ReturnType::Default => unreachable!("a function that returns nothing is not expanded"),
    }
}

fn value_type(function: &Function) -> TokenStream {
    let returned = returned(function);
    quote_spanned!(returned.span()=> #returned::Value)
}

/// The entry of a call, where the key's parameters are in scope.
fn entry_of(function: &Function, db: TokenStream) -> TokenStream {
    let (ident, tags) = (&function.item.sig.ident, &function.tags);
    let key = (function.key()).map(|Parameter { name, .. }| quote_spanned!(name.span()=> &#name));
    quote!(#ident::__cache(#db).entry(&[#(#key),*], &[#(#tags),*]))
}

/// The call that gives the function's cache in a scope.
fn cache(function: &Function) -> TokenStream {
    let (options, signature) = (&function.options, &function.item.sig);
    let (krate, value) = (&options.krate, value_type(function));
    let name = format!("::{}", signature.ident.unraw());
    let name = quote!(::core::concat!(::core::module_path!(), #name));
    let key = function
        .key()
        .map(|Parameter { name, ty, .. }| quote!(#name: #ty));
    let (version, output) = (options.version, &signature.output);
    let shape = quote!(#version (#(#key),*) #output).to_string();
    let options = options.constant(name, &shape.split_whitespace().collect::<String>(), &value);
    let equality = quote!(#krate::__private::equality!(#value));
    quote! {
        fn __cache(db: &#krate::Db) -> #krate::__private::cache::Function<#value> {
            const OPTIONS: #krate::__private::cache::Options = #options;
            let codec = #krate::__private::cache::codec::<#value>(#equality);
            #krate::__private::cache::Function::new::<Self>(db, &OPTIONS, codec)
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
    let entry = or_stub(entry_of(function, db.to_token_stream()));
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
    let (value, bounds) = (value_type(function), &generics.where_clause);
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
        fn __reload #generics(#(#parameters),*) -> #krate::__private::cache::Reload<#value> #bounds {
            #(#copies)*
            ::std::boxed::Box::pin(async move { __body(#(#arguments),*).await.ok() })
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
