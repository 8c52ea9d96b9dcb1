//! What lets a `run` statement call the function.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

use super::parse::{Argument, Call};
use crate::workflow::check::Graph;
use crate::workflow::expand::{alias, hidden, job_options, key_text};

/// The `impl Runnable`, and an impl that lets workers share the state. Unless `sound`, neither calls the function.
pub(super) fn job(graph: &Graph, call: &Call, sound: bool) -> TokenStream {
    let (name, returned) = (&graph.header.name, &call.returned);
    let [state, equality, arguments] = ["state", "equality", "arguments"].map(hidden);
    let (output_alias, result) = alias(name, "OfResult", returned);
    let output = quote_spanned!(returned.span()=> <#result as __flow::Returned>::Value);
    let (state_alias, state_type) = match &graph.header.state {
        Some(binding) => alias(name, "OfState", &binding.ty),
        None => (quote!(), quote!(__flow::NoState)),
    };
    let options = job_options(&graph.nodes[0].own_options);
    let body = if sound {
        body(graph, call)
    } else {
        quote!(::core::unreachable!())
    };
    let shared_state = shared_state(graph);
    quote! {
        #output_alias
        #state_alias

        #[automatically_derived]
        impl __flow::Runnable for #name {
            type Output = #output;
            type Shape = __flow::Plain<Self>;
            type State = #state_type;

            const OPTIONS: __flow::JobOptions = #options;

            fn work<'a>(
                self,
                #state: &'a Self::State,
                #equality: __orm::__private::Equality<<Self as __flow::Runnable>::Output>,
                #arguments: &__flow::Arguments<'a>,
            ) -> __orm::JobResult<__flow::Work<'a>> {
                #body
            }
        }

        #shared_state
    }
}

fn body(graph: &Graph, call: &Call) -> TokenStream {
    let [state, equality, arguments, function, key, work] =
        ["state", "equality", "arguments", "function", "key", "work"].map(hidden);
    let values = call.arguments.iter().map(|argument| match argument {
        Argument::Stored(name) => quote!(#name),
        Argument::State => quote!(#state),
        Argument::Context(ty) => quote_spanned!(ty.span()=> #arguments.context()),
    });
    let (ident, options) = (&call.function, &graph.nodes[0].own_options);
    let fields = graph.header.inputs.iter().map(|input| &input.name);
    let (key_text, has_limit) = (key_text(options.key()), options.limit.is_some());
    let returned = &call.returned;
    let into_result =
        quote_spanned!(returned.span()=> <#returned as __flow::Returned>::into_result);
    let perform = quote_spanned!(ident.span()=> #arguments.call::<Self, _>(#function(#(#values),*), #into_result, #equality));
    // The function is bound first, since a parameter may have its name.
    quote! {
        let #function = #ident;
        let Self { #(#fields),* } = self;
        let #key = #key_text;
        let #work = #perform;
        if #has_limit { #arguments.keyed(#key, #work) } else { #work }
    }
}

/// Lets a worker be given an `Arc` of the state, so that many jobs can have one value.
fn shared_state(graph: &Graph) -> Option<TokenStream> {
    let (name, ty) = (&graph.header.name, &graph.header.state.as_ref()?.ty);
    let [job, arguments] = ["job", "arguments"].map(hidden);
    Some(quote! {
        #[automatically_derived]
        impl __orm::StateOf<#name> for ::std::sync::Arc<#ty> {
            fn __build<'a>(
                &'a self,
                #job: ::core::primitive::usize,
                #arguments: &__flow::Arguments<'a>,
            ) -> __orm::JobResult<__flow::Work<'a>> {
                <#ty as __orm::StateOf<#name>>::__build(&**self, #job, #arguments)
            }
        }
    })
}
