//! The struct of inputs, its constants, and the two traits.

mod graph;
mod names;

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Expr, Ident};

use self::graph::declared;
use self::names::{hidden, input_constant};
use super::check::{Graph, Node, Reads};
use super::mentions::Mentions;
use super::parse::{Binding, Clause, Header, Link};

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
    let first_keys = sound.then(|| first_keys(graph));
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

                #first_keys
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

fn key_text(key: &Expr) -> TokenStream {
    quote_spanned!(key.span()=> __flow::limit_key(&(#key)))
}

/// The method of `Workflow` that gives a starter the keys of the first jobs' limits, if any has one.
fn first_keys(graph: &Graph) -> Option<TokenStream> {
    let (job, values, result) = (hidden("job"), hidden("values"), hidden("result"));
    let is_first = |node: &Node| node.after.is_empty() && node.statement.clause.is_none();
    let arms: Vec<_> = (graph.nodes.iter().enumerate())
        .filter(|(_, node)| is_first(node))
        .filter_map(|(position, node)| {
            let (key, copies) = (
                key_text(node.options.key()?),
                copies(graph, &node.key, &values),
            );
            Some(quote!(#position => { #copies let #result = #key; #result }))
        })
        .collect();
    (!arms.is_empty()).then(|| quote! {
        fn __limit_key(#job: ::core::primitive::usize, #values: &__flow::Values) -> __orm::JobResult<::std::string::String> {
            ::core::result::Result::Ok(match #job {
                #(#arms)*
                _ => ::std::string::String::new(),
            })
        }
    })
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
            let work = work(graph, node);
            quote!(#position => #work,)
        });
    quote! {
        #[automatically_derived]
        impl __orm::StateOf<#name> for #ty {
            fn __build<'a>(
                &self,
                #job: ::core::primitive::usize,
                #arguments: &__flow::Arguments<'a>,
            ) -> __orm::JobResult<__flow::Work<'a>> {
                #binding
                match #job {
                    #(#arms)*
                    _ => ::core::unreachable!("the worker asks only for jobs of the graph"),
                }
            }
        }
    }
}

/// The runtime's `Work` for one statement. Each expression is in a block that has its own copies.
fn work(graph: &Graph, node: &Node) -> TokenStream {
    let (arguments, result) = (hidden("arguments"), hidden("result"));
    // The result is bound so that temporaries, which may borrow the copies, are dropped first.
    let block = |reads: &Reads, value: TokenStream| {
        let copies = copies(graph, reads, &arguments);
        quote!({ #copies let #result = #value; #result })
    };
    let (job, value) = (&node.statement.job, &node.statement.value);
    let output = quote_spanned!(job.span()=> <#job as __flow::Runnable>::Output);
    let equality = quote!(__orm::__private::equality!(#output));
    let perform = block(
        &node.parameters,
        quote_spanned!(job.span()=> <#job as __flow::Runnable>::work(#value, #equality, #arguments)),
    );
    let perform = match node.options.key() {
        Some(key) => {
            let key = block(&node.key, key_text(key));
            quote!(#arguments.keyed(#key, #perform))
        }
        None => perform,
    };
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

/// Binds the inputs and outputs that an expression reads, which it takes from `arguments`.
fn copies(graph: &Graph, reads: &Reads, arguments: &Ident) -> TokenStream {
    let workflow = &graph.header.name;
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
