//! The code that evaluates statements: on a worker, and for the keys of limits at a start.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Ident};

use super::names::{hidden, input_constant};
use crate::workflow::check::{Graph, Node, Reads};
use crate::workflow::parse::Binding;
use crate::workflow::statement::{Action, Clause};

/// The text of a limit's key, which is empty if it has none.
pub(in crate::workflow) fn key_text(key: Option<&Expr>) -> TokenStream {
    match key {
        Some(key) => quote_spanned!(key.span()=> __flow::limit_key(&(#key))),
        None => quote!(::std::string::String::new()),
    }
}

/// The method of `Workflow` that gives a starter the keys of the first jobs' limits.
pub(super) fn first_keys(graph: &Graph) -> TokenStream {
    let (job, values, result) = (hidden("job"), hidden("values"), hidden("result"));
    let is_first = |node: &Node| node.after.is_empty() && node.statement.clause.is_none();
    let arms = (graph.nodes.iter().enumerate())
        .filter(|(_, node)| is_first(node))
        .map(|(position, node)| {
            let (key, copies) = (
                key_text(node.options.key()),
                copies(graph, &node.key, &values),
            );
            let (key, ty) = (
                quote!({ #copies let #result = #key; #result }),
                node.statement.runnable(),
            );
            if node.own_options.limit.is_some() {
                return quote!(#position => ::core::option::Option::Some(#key),);
            }
            let options =
                quote_spanned!(node.statement.job.span()=> <#ty as __flow::Runnable>::OPTIONS);
            quote!(#position => #options.key_at_start(#key),)
        });
    quote! {
        fn __limit_key(
            #job: ::core::primitive::usize,
            #values: &__flow::Values,
        ) -> __orm::JobResult<::core::option::Option<::std::string::String>> {
            ::core::result::Result::Ok(match #job {
                #(#arms)*
                _ => ::core::option::Option::None,
            })
        }
    }
}

/// The `impl StateOf`, which gives a worker the work of each statement.
pub(super) fn state(graph: &Graph, sound: bool) -> TokenStream {
    let (job, arguments, name) = (hidden("job"), hidden("arguments"), &graph.header.name);
    let (ty, binding) = match &graph.header.state {
        Some(Binding { name, ty, .. }) => (quote!(#ty), quote!(let #name = self;)),
        None => (quote!(()), quote!()),
    };
    let state = hidden("state");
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
                &'a self,
                #job: ::core::primitive::usize,
                #arguments: &__flow::Arguments<'a>,
            ) -> __orm::JobResult<__flow::Work<'a>> {
                #binding
                let #state = self;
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
    let (job, value) = (node.statement.runnable(), &node.statement.value);
    let span = node.statement.job.span();
    let output = quote_spanned!(span=> <#job as __flow::Runnable>::Output);
    // Every use of the job's type has the statement's span, so that rustc reports a wrong one once.
    let equality = quote_spanned!(span=> __orm::__private::EqualityOf::<#output>::EQUALITY);
    let state = hidden("state");
    let state =
        quote_spanned!(span=> __flow::state_of::<<#job as __flow::Runnable>::State, _, _>(#state));
    let perform = block(
        &node.parameters,
        quote_spanned!(span=> <#job as __flow::Runnable>::work(#value, #state, #equality, #arguments)),
    );
    let key = block(&node.key, key_text(node.options.key()));
    let perform = if node.own_options.limit.is_some() {
        quote!(#arguments.keyed(#key, #perform))
    } else if node.options.key().is_some() {
        quote!(#arguments.keyed_by_default(#key, #perform))
    } else {
        perform
    };
    let work = match &node.statement.clause {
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
    };
    if matches!(node.statement.action, Action::Run) {
        return work;
    }
    let awaited = quote_spanned!(span=> <#job as __flow::Runnable>::awaited(#equality, #arguments));
    quote!(if #arguments.only_awaited { ::core::result::Result::Ok(#awaited) } else { #work })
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
