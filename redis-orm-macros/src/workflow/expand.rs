//! The struct of inputs, its constants, and the two traits.

use std::collections::BTreeSet;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, Ident};

use super::check::{Graph, Node, Reads};
use super::mentions::Mentions;
use super::parse::{Binding, Clause, Header, Link, Phase};

/// A variable that the user's expressions cannot see.
fn hidden(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

fn input_constant(position: usize) -> Ident {
    format_ident!("__INPUT_{position}")
}

fn optional(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}

/// Unless the graph is `sound`, no expression of the user's is emitted.
pub(super) fn workflow(graph: &Graph, sound: bool) -> TokenStream {
    let name = &graph.header.name;
    let krate = &graph.options.krate;
    let declaration = declaration(&graph.header);
    let constants = graph.nodes.iter().filter_map(|node| {
        let (constant, job, docs) = (node.constant.as_ref()?, node.statement.name(), &node.statement.attributes);
        let (ty, shape) = output(node);
        let doc = format!("Names the job `{job}` and its output.");
        Some(quote_spanned! {node.statement.job.span()=>
            #[doc = #doc]
            #[doc = ""]
            #(#docs)*
            pub const #constant: __orm::JobOutput<Self, #ty> = __orm::JobOutput::new::<#shape>(#job);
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
    let declared = declared(graph);
    let attributes = graph.header.attributes.iter();
    let conditions = attributes.filter(|attribute| attribute.path().is_ident("cfg"));
    quote! {
        #declaration

        #(#conditions)*
        #[allow(dead_code, private_interfaces, unreachable_pub, unused_imports, unused_variables, unused_qualifications, clippy::type_complexity)]
        const _: () = {
            use #krate as __orm;
            use __orm::__private::workflow as __flow;
            use __flow::NoItemEquality as _;

            #(#codecs)*

            impl #name {
                #(#constants)*
            }

            #[automatically_derived]
            impl __orm::Workflow for #name {
                fn __declaration() -> &'static __flow::Declaration {
                    static DECLARATION: ::std::sync::LazyLock<__flow::Declaration> =
                        ::std::sync::LazyLock::new(|| #declared);
                    &DECLARATION
                }

                #inputs
            }

            #state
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

/// The type that later jobs see, and the shape that reads it.
fn output(node: &Node) -> (TokenStream, TokenStream) {
    let job = &node.statement.job;
    let mut ty = quote_spanned!(job.span()=> <#job as __flow::Runnable>::Output);
    let mut shape = quote_spanned!(job.span()=> <#job as __flow::Runnable>::Shape);
    if node.options.allow_failure == Some(true) {
        ty = quote!(::core::result::Result<#ty, __orm::JobFailure>);
        shape = quote!(__flow::Fallible<#shape>);
    }
    match node.statement.clause {
        None => (ty, shape),
        Some(Clause::If(_)) => (
            quote!(::core::option::Option<#ty>),
            quote!(__flow::Maybe<#shape>),
        ),
        Some(Clause::For(..)) => (quote!(::std::vec::Vec<#ty>), quote!(__flow::Each<#shape>)),
    }
}

/// The runtime's `Declaration`.
fn declared(graph: &Graph) -> TokenStream {
    let (description, has_default_name) = (description(graph), graph.options.name.is_none());
    let inputs = (0..graph.header.inputs.len()).map(input_constant);
    let optional = quote!(::std::vec![#(#inputs.is_optional()),*]);
    quote!(__flow::Declaration::new(#description, #optional, #has_default_name))
}

fn description(graph: &Graph) -> TokenStream {
    let (name, version) = (&graph.stored_name, graph.options.version.unwrap_or(1));
    let ttl = optional(graph.options.ttl.map(|ttl| ttl.0));
    let inputs: Vec<_> = graph
        .header
        .inputs
        .iter()
        .map(|input| input.name.unraw().to_string())
        .collect();
    let link = optional(graph.link.as_ref().map(|Link { label, id }| {
        let label = label.unraw().to_string();
        let named = if let Expr::Path(id) = id {
            id.path.get_ident()
        } else {
            None
        };
        let input = named
            .map(|name| name.unraw().to_string())
            .filter(|name| inputs.contains(name));
        let input = optional(input);
        quote!(__flow::graph_link(#label, #input))
    }));
    let jobs = graph.nodes.iter().map(job_description);
    let graph = hidden("graph");
    quote!({
        let mut #graph = __flow::blank_graph(#name);
        #graph.version = #version;
        #graph.ttl_ms = #ttl;
        #graph.inputs = ::std::vec![#(#inputs.into()),*];
        #graph.link = #link;
        #graph.jobs = ::std::vec![#(#jobs),*];
        #graph
    })
}

fn job_description(node: &Node) -> TokenStream {
    let Node {
        statement,
        options,
        after,
        parameters,
        clause,
        ..
    } = node;
    let name = statement.name();
    let phase = match statement.phase {
        Phase::Main => quote!(Main),
        Phase::OnFailure => quote!(OnFailure),
        Phase::Finally => quote!(Finally),
    };
    let kind = match statement.clause {
        None => quote!(Single),
        Some(Clause::If(_)) => quote!(Conditional),
        Some(Clause::For(..)) => quote!(FanOut),
    };
    let uses: BTreeSet<_> = parameters.outputs.iter().chain(&clause.outputs).collect();
    let uses_inputs = !(parameters.inputs.is_empty() && clause.inputs.is_empty());
    let queue = options.queue.as_ref().map_or("default", |queue| &queue.0);
    let (delay, retries) = (
        options.delay.map_or(0, |delay| delay.0),
        options.retries.unwrap_or(3),
    );
    let backoff = options.backoff.unwrap_or_default();
    let (first, fixed) = (backoff.first, backoff.fixed);
    let timeout = optional(options.timeout.map(|timeout| timeout.0));
    let allow_failure = options.allow_failure.unwrap_or(false);
    let job = hidden("job");
    let items = matches!(statement.clause, Some(Clause::For(..))).then(|| {
        let (outputs, inputs) = (&parameters.outputs, !parameters.inputs.is_empty());
        quote!(#job.items_use = ::std::vec![#(#outputs),*]; #job.items_use_inputs = #inputs;)
    });
    quote!({
        let mut #job = __flow::blank_job(#name, #queue);
        #job.phase = __orm::JobPhase::#phase;
        #job.kind = __orm::JobKind::#kind;
        #job.after = ::std::vec![#(#after),*];
        #job.uses = ::std::vec![#(#uses),*];
        #job.uses_inputs = #uses_inputs;
        #items
        #job.delay_ms = #delay;
        #job.retries = #retries;
        #job.backoff_ms = #first;
        #job.fixed_backoff = #fixed;
        #job.timeout_ms = #timeout;
        #job.allow_failure = #allow_failure;
        #job
    })
}

/// The methods of `Workflow` that deal with the inputs.
fn inputs(graph: &Graph, sound: bool) -> TokenStream {
    let (writer, values) = (hidden("writer"), hidden("values"));
    let inputs = &graph.header.inputs;
    let names: Vec<_> = inputs.iter().map(|input| &input.name).collect();
    let constants: Vec<_> = (0..inputs.len()).map(input_constant).collect();
    let link = graph
        .link
        .as_ref()
        .filter(|_| sound)
        .map(|Link { id, .. }| {
            let mentions = Mentions::of(id);
            let names = inputs
                .iter()
                .map(|input| &input.name)
                .filter(|name| mentions.find(name).is_some());
            quote!({ #(let #names = &self.#names;)* #writer.link(#id); })
        });
    quote! {
        fn __write(&self, #writer: &mut __flow::InputWriter<'_>) -> __orm::Result<()> {
            #(#writer.input(&#constants, &self.#names)?;)*
            #link
            ::core::result::Result::Ok(())
        }

        fn __read(#values: &__flow::Values) -> __orm::Result<Self> {
            ::core::result::Result::Ok(Self { #(#names: #values.input(&#constants)?),* })
        }
    }
}

fn state(graph: &Graph, sound: bool) -> TokenStream {
    let (job, arguments, name) = (hidden("job"), hidden("arguments"), &graph.header.name);
    let (ty, binding) = match &graph.header.state {
        Some(Binding { name, ty, .. }) => (quote!(#ty), quote!(let #name = self;)),
        None => (quote!(()), quote!()),
    };
    let arms = graph
        .nodes
        .iter()
        .enumerate()
        .filter(|_| sound)
        .map(|(position, node)| {
            let step = step(graph, node);
            quote!(#position => #step,)
        });
    quote! {
        #[automatically_derived]
        impl __orm::StateOf<#name> for #ty {
            fn __build<'a>(
                &self,
                #job: ::core::primitive::usize,
                #arguments: &__flow::Arguments<'a>,
            ) -> __orm::JobResult<__flow::Step<'a>> {
                #binding
                match #job {
                    #(#arms)*
                    _ => ::core::unreachable!("the worker asks only for jobs of the graph"),
                }
            }
        }
    }
}

/// What one statement comes to, with each expression in a block that has its own copies.
fn step(graph: &Graph, node: &Node) -> TokenStream {
    let (arguments, result) = (hidden("arguments"), hidden("result"));
    // The result is bound so that temporaries, which may borrow the copies, are dropped first.
    let block = |reads: &Reads, value: TokenStream| {
        let copies = copies(graph, reads);
        quote!({ #copies let #result = #value; #result })
    };
    let (job, value) = (&node.statement.job, &node.statement.value);
    let output = quote_spanned!(job.span()=> <#job as __flow::Runnable>::Output);
    let equality = quote!(__orm::__private::equality!(#output));
    let perform = block(
        &node.parameters,
        quote_spanned!(job.span()=> <#job as __flow::Runnable>::step(#value, #equality, #arguments)),
    );
    match &node.statement.clause {
        None => perform,
        Some(Clause::If(condition)) => {
            let condition = block(
                &node.clause,
                quote!(::core::convert::identity::<::core::primitive::bool>(#condition)),
            );
            quote!(#arguments.when(#condition, || #perform))
        }
        Some(Clause::For(pattern, items)) => {
            let (equality, ty) = (hidden("equality"), hidden("ty"));
            let items = block(&node.clause, quote!(#arguments.items(#items, #equality)));
            let each = Ident::new("each", pattern.span());
            quote!(#arguments.#each(|#equality| #items, |#pattern| #perform, |#ty| #ty.__equality()))
        }
    }
}

fn copies(graph: &Graph, reads: &Reads) -> TokenStream {
    let (arguments, workflow) = (hidden("arguments"), &graph.header.name);
    let inputs = reads.inputs.iter().map(|&position| {
        let (name, constant) = (
            &graph.header.inputs[position].name,
            input_constant(position),
        );
        quote!(let #name = #arguments.input(&#constant)?;)
    });
    let outputs = reads.outputs.iter().map(|&position| {
        let Node {
            statement,
            constant,
            ..
        } = &graph.nodes[position];
        let name = statement.ident();
        quote!(let #name = #arguments.output(#workflow::#constant)?;)
    });
    quote!(#(#inputs)* #(#outputs)*)
}
