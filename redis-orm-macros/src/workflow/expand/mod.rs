//! The struct of inputs, its constants, and the two traits.

mod graph;
mod names;
mod work;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Ident, Type};

use self::graph::declared;
pub(super) use self::graph::job_options;
pub(super) use self::names::hidden;
use self::names::input_constant;
pub(super) use self::work::key_text;
use self::work::{first_keys, state};
use super::check::{Graph, Node};
use super::mentions::Mentions;
use super::output::CONSTANT;
use super::parse::{Binding, Header, Link};
use super::statement::{Action, Clause};

/// Unless the graph is `sound`, no expression of the user's is emitted. `more` goes beside the impls.
pub(super) fn workflow(graph: &Graph, sound: bool, more: &TokenStream) -> TokenStream {
    let name = &graph.header.name;
    let krate = &graph.options.krate;
    let declaration = declaration(&graph.header);
    let constants = graph.nodes.iter().filter_map(|node| {
        let (constant, job, docs) = (node.constant.as_ref()?, node.statement.name(), &node.statement.attributes);
        let (ty, shape) = output(node, &node.statement.runnable());
        let (signal, with_signal) = signal(node).unzip();
        let doc = format!("Names the job `{job}` and its output.");
        Some(quote_spanned! {node.statement.job.span()=>
            #[doc = #doc]
            #[doc = ""]
            #(#docs)*
            pub const #constant: __orm::JobOutput<Self, #ty, #signal> = __orm::JobOutput::new::<#shape>(#job)#with_signal;
        })
    });
    let codecs =
        graph
            .header
            .inputs
            .iter()
            .enumerate()
            .map(|(position, Binding { name, ty, .. })| {
                let (constant, stored) = (input_constant(position), name.unraw().to_string());
                quote!(const #constant: __flow::Input<#ty> = __flow::Input::new::<#ty>(#stored, __orm::__private::equality!(#ty));)
            });
    let (inputs, state) = (inputs(graph, sound), state(graph, sound));
    let first_keys = sound.then(|| first_keys(graph));
    let declared = declared(graph);
    let (output_items, output_members) = workflow_output(graph);
    let attributes = graph.header.attributes.iter();
    let conditions = attributes.filter(|attribute| attribute.path().is_ident("cfg"));
    quote! {
        #declaration

        #(#conditions)*
        #[allow(dead_code, private_interfaces, unreachable_pub, unused_imports, unused_variables, unused_qualifications, clippy::type_complexity)]
        const _: () = {
            use #krate as __orm;
            use __orm::__private::workflow as __flow;
            use __orm::__private::NoEquality as _;
            use __flow::{NoItemEquality as _, NoPayload as _};

            #(#codecs)*

            impl #name {
                #(#constants)*
            }

            #output_items

            #[automatically_derived]
            impl __orm::Workflow for #name {
                #output_members

                fn __declaration() -> &'static __flow::Declaration {
                    static DECLARATION: ::std::sync::LazyLock<__flow::Declaration> =
                        ::std::sync::LazyLock::new(|| #declared);
                    &DECLARATION
                }

                #inputs

                #first_keys
            }

            #state

            #more
        };
    }
}

fn declaration(header: &Header) -> TokenStream {
    let Header {
        attributes,
        visibility,
        name,
        inputs,
        ..
    } = header;
    let default_doc = |attributes: &[syn::Attribute], doc: String| {
        let documented = attributes
            .iter()
            .any(|attribute| attribute.path().is_ident("doc"));
        (!documented).then(|| quote!(#[doc = #doc]))
    };
    let doc = default_doc(attributes, format!("The inputs of the workflow `{name}`."));
    let fields = inputs.iter().map(
        |Binding {
             attributes,
             name,
             ty,
         }| {
            let doc = default_doc(attributes, format!("The input `{name}`."));
            quote!(#doc #(#attributes)* pub #name: #ty)
        },
    );
    let body = if inputs.is_empty() {
        quote!(;)
    } else {
        quote!({ #(#fields),* })
    };
    quote!(#doc #(#attributes)* #visibility struct #name #body)
}

/// For a `wait`, the type of its signal, and the call that gives its constant that type.
fn signal(node: &Node) -> Option<(&Type, TokenStream)> {
    let Action::Wait { signal, .. } = &node.statement.action else {
        return None;
    };
    Some((
        signal,
        quote_spanned!(node.statement.job.span()=> .with_signal(__orm::__private::EqualityOf::<#signal>::EQUALITY)),
    ))
}

/// The type that later jobs see, and the shape that reads it. `job` names the node's type.
fn output(node: &Node, job: &dyn ToTokens) -> (TokenStream, TokenStream) {
    let span = node.statement.job.span();
    let mut ty = quote_spanned!(span=> <#job as __flow::Runnable>::Output);
    let mut shape = quote_spanned!(span=> <#job as __flow::Runnable>::Shape);
    if matches!(
        node.statement.action,
        Action::Wait {
            times_out: true,
            ..
        }
    ) {
        ty = quote_spanned!(span=> ::core::option::Option<#ty>);
        shape = quote_spanned!(span=> __flow::Timed<#shape>);
    }
    if node.options.allow_failure == Some(true) {
        ty = quote_spanned!(span=> ::core::result::Result<#ty, __orm::JobFailure>);
        shape = quote_spanned!(span=> __flow::Fallible<#shape>);
    }
    match node.statement.clause {
        None => (ty, shape),
        Some(Clause::If(_)) => (
            quote_spanned!(span=> ::core::option::Option<#ty>),
            quote_spanned!(span=> __flow::Maybe<#shape>),
        ),
        Some(Clause::For(..)) => (
            quote_spanned!(span=> ::std::vec::Vec<#ty>),
            quote_spanned!(span=> __flow::Each<#shape>),
        ),
    }
}

/// An impl that gives `ty` another name, and that name. A public type's impl may use it even if `ty` is private.
pub(super) fn alias(owner: &Ident, purpose: &str, ty: &dyn ToTokens) -> (TokenStream, TokenStream) {
    let purpose = Ident::new(purpose, ty.span());
    let item = quote! {
        impl<__T: ?::core::marker::Sized> __flow::Alias<__flow::#purpose> for #owner
        where
            ::core::marker::PhantomData<#ty>: __flow::Marks<Type = __T>,
        {
            type Type = __T;
        }
    };
    (
        item,
        quote_spanned!(ty.span()=> <#owner as __flow::Alias<__flow::#purpose>>::Type),
    )
}

/// What `output` declares: some items, and the members of the `impl Workflow`.
fn workflow_output(graph: &Graph) -> (TokenStream, TokenStream) {
    let (name, constant) = (&graph.header.name, Ident::new(CONSTANT, Span::call_site()));
    let (items, ty, value) = match graph.output.map(|position| &graph.nodes[position]) {
        Some(node) => {
            let (alias, job) = alias(name, "OfOutputJob", &node.statement.runnable());
            let (ty, _) = output(node, &job);
            (
                alias,
                ty,
                node.constant
                    .as_ref()
                    .map(|job| quote!(Self::#job.with_signal(__orm::__private::Equality::UNKNOWN))),
            )
        }
        None => (quote!(), quote!(()), None),
    };
    let value = value.unwrap_or_else(|| quote!(__orm::JobOutput::NONE));
    let inherent =
        (graph.names_an_output && graph.position_of_constant(CONSTANT).is_none()).then(|| {
            quote! {
                impl #name {
                    /// Names the job whose output is the workflow's.
                    pub const #constant: __orm::JobOutput<Self, #ty> = #value;
                }
            }
        });
    let members = quote! {
        type Output = #ty;
        const #constant: __orm::JobOutput<Self, #ty> = #value;
    };
    (quote!(#items #inherent), members)
}

/// The methods of `Workflow` that write and read the inputs.
fn inputs(graph: &Graph, sound: bool) -> TokenStream {
    let (writer, values) = (hidden("writer"), hidden("values"));
    let inputs = &graph.header.inputs;
    let names: Vec<_> = inputs.iter().map(|input| &input.name).collect();
    let constants: Vec<_> = (0..inputs.len()).map(input_constant).collect();
    let links = graph
        .links
        .iter()
        .filter(|_| sound)
        .map(|Link { label, id }| {
            let label = label.unraw().to_string();
            let mentions = Mentions::of(id);
            let names = inputs
                .iter()
                .map(|input| &input.name)
                .filter(|name| mentions.find(name).is_some());
            quote!({ #(let #names = &self.#names;)* #writer.link(#label, #id); })
        });
    quote! {
        fn __write(&self, #writer: &mut __flow::InputWriter<'_>) -> __orm::Result<()> {
            #(#writer.input(&#constants, &self.#names)?;)*
            #(#links)*
            ::core::result::Result::Ok(())
        }

        fn __read(#values: &__flow::Values) -> __orm::Result<Self> {
            ::core::result::Result::Ok(Self { #(#names: #values.input(&#constants)?),* })
        }
    }
}
