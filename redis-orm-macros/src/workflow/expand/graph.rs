//! The expression that builds a workflow's graph at run time.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::Expr;
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use super::names::{hidden, input_constant};
use crate::workflow::check::{Graph, Node};
use crate::workflow::options::{JobOptions, WorkflowOptions};
use crate::workflow::parse::Link;
use crate::workflow::statement::{Action, Clause, Phase, Statement};

/// The runtime's `Declaration`.
pub(super) fn declared(graph: &Graph) -> TokenStream {
    let (description, has_default_name) = (description(graph), graph.options.name.is_none());
    let inputs = (0..graph.header.inputs.len()).map(input_constant);
    let optional = quote!(::std::vec![#(#inputs.is_optional()),*]);
    let schedule = schedule(&graph.options);
    quote!(__flow::Declaration::new(#description, #optional, #has_default_name)#schedule)
}

/// The call that puts a `Declaration` on a schedule, if it has one.
fn schedule(options: &WorkflowOptions) -> Option<TokenStream> {
    let times = match (&options.cron, &options.every) {
        (Some(expression), _) => {
            let zone = options
                .zone
                .as_ref()
                .map_or_else(|| "UTC".to_owned(), |zone| zone.value());
            quote!(Cron { expression: #expression.into(), zone: #zone.into() })
        }
        (None, every) => {
            let period = every.as_ref()?.0;
            quote!(Every { period_ms: #period })
        }
    };
    let overlap = options.overlap.is_present();
    Some(quote!(.on_schedule(__orm::Recurrence::#times, #overlap)))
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
    let mut links = graph.links.iter().map(|Link { label, id }| {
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
    });
    let link = optional(links.next());
    let failed_ttl = optional(graph.options.failed_ttl.map(|ttl| ttl.0));
    let output = optional(graph.output);
    let jobs = graph.nodes.iter().map(job_description);
    let graph = hidden("graph");
    quote!({
        let mut #graph = __flow::blank_graph(#name);
        #graph.version = #version;
        #graph.ttl_ms = #ttl;
        #graph.inputs = ::std::vec![#(#inputs.into()),*];
        #graph.failed_ttl_ms = #failed_ttl;
        #graph.output = #output;
        #graph.link = #link;
        #graph.more_links = ::std::vec![#(#links),*];
        #graph.jobs = ::std::vec![#(#jobs),*];
        #graph
    })
}

fn job_description(node: &Node) -> TokenStream {
    let Node {
        statement,
        options,
        own_options,
        after,
        parameters,
        clause,
        key,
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
    let items_use: BTreeSet<_> = parameters.outputs.iter().chain(&key.outputs).collect();
    let items_use_inputs = !(parameters.inputs.is_empty() && key.inputs.is_empty());
    let uses: BTreeSet<_> = items_use.iter().copied().chain(&clause.outputs).collect();
    let uses_inputs = items_use_inputs || !clause.inputs.is_empty();
    let allow_failure = options.allow_failure.unwrap_or(false);
    let (job, ty, action) = (hidden("job"), statement.runnable(), action(statement));
    let of_function = quote_spanned!(statement.job.span()=> <#ty as __flow::Runnable>::OPTIONS);
    let (own_options, options) = (job_options(own_options), job_options(options));
    let items = matches!(statement.clause, Some(Clause::For(..))).then(|| {
        quote!(#job.items_use = ::std::vec![#(#items_use),*]; #job.items_use_inputs = #items_use_inputs;)
    });
    quote!({
        let mut #job = __flow::blank_job(#name, [#options, #of_function, #own_options]);
        #action
        #job.phase = __orm::JobPhase::#phase;
        #job.kind = __orm::JobKind::#kind;
        #job.after = ::std::vec![#(#after),*];
        #job.uses = ::std::vec![#(#uses),*];
        #job.uses_inputs = #uses_inputs;
        #items
        #job.allow_failure = #allow_failure;
        #job
    })
}

/// Sets the action of a job that is not a plain `run`.
fn action(statement: &Statement) -> Option<TokenStream> {
    let text = |ty: &dyn ToTokens| {
        ty.to_token_stream()
            .to_string()
            .replace(' ', "")
            .replace(',', ", ")
    };
    let action = match &statement.action {
        Action::Run => return None,
        Action::Sleep => quote!(Sleep),
        Action::Wait { signal, times_out } => {
            let signal = text(signal);
            quote!(Wait { signal: #signal.into(), times_out: #times_out })
        }
        Action::Start => {
            let workflow = statement.type_name().unraw().to_string();
            quote!(Start { workflow: #workflow.into() })
        }
    };
    let job = hidden("job");
    Some(quote!(#job.action = __orm::JobAction::#action;))
}

/// The runtime's `JobOptions`.
pub(in crate::workflow) fn job_options(options: &JobOptions) -> TokenStream {
    let queue = optional(options.queue.as_ref().map(|queue| &queue.0));
    let (delay, retries) = (optional(options.delay), optional(options.retries));
    let backoff = optional(options.backoff.map(|backoff| backoff.first));
    let fixed = options.backoff.is_some_and(|backoff| backoff.fixed);
    let timeout = optional(options.timeout.map(|timeout| timeout.0));
    let limit = optional(options.limit.as_ref().map(|limit| {
        let name = optional(limit.name.as_ref().map(|name| &name.0));
        let concurrent = optional(limit.concurrent.map(|concurrent| concurrent.0));
        let rate = optional(limit.rate.map(|rate| rate.jobs));
        let (period, has_key) = (limit.rate.map_or(0, |rate| rate.period_ms), limit.key.is_some());
        let function = optional(limit.function.as_ref());
        quote!(__flow::LimitOptions { name: #name, function: #function, concurrent: #concurrent, rate: #rate, period_ms: #period, has_key: #has_key })
    }));
    quote!(__flow::JobOptions {
        queue: #queue,
        delay_ms: #delay,
        retries: #retries,
        backoff_ms: #backoff,
        fixed_backoff: #fixed,
        timeout_ms: #timeout,
        limit: #limit,
    })
}

fn optional(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}
