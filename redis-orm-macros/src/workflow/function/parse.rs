//! A function's parameters and options, as the header and the statement of a workflow.

use convert_case::{Boundary, Case, Casing};
use darling::ast::NestedMeta;
use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{
    Attribute, FnArg, Ident, ItemFn, Pat, PatType, ReturnType, Signature, Type, parse_quote,
};

use crate::common::{Errors, read_options};
use crate::workflow::expand::hidden;
use crate::workflow::inputs::{borrows, changes_storage, refused};
use crate::workflow::parse::{Binding, Header, Source};
use crate::workflow::statement::{Action, Phase, Statement};

const JOB_OPTIONS: [&str; 6] = ["queue", "delay", "retries", "backoff", "timeout", "limit"];
const WORKFLOW_OPTIONS: [&str; 9] = [
    "name",
    "version",
    "ttl",
    "failed_ttl",
    "cron",
    "zone",
    "every",
    "overlap",
    "crate",
];

/// How the function is called.
pub(super) struct Call {
    pub(super) function: Ident,
    pub(super) arguments: Vec<Argument>,
    pub(super) returned: Type,
}

pub(super) enum Argument {
    /// The field with this name.
    Stored(Ident),
    State,
    /// The context, as a parameter of this type.
    Context(Box<Type>),
}

/// Takes from `function` the attributes that are ours. Gives `None` if no struct can be declared beside it.
pub(super) fn function(
    args: TokenStream,
    function: &mut ItemFn,
    errors: &mut Errors,
) -> Option<(Source, Call)> {
    let (job_options, workflow_options) = options(args, errors);
    let ident = function.sig.ident.clone();
    let doc = format!("The job that calls `{ident}`, with its parameters.");
    let mut header = Header {
        attributes: vec![parse_quote!(#[doc = #doc]), workflow_options],
        visibility: function.vis.clone(),
        name: struct_name(&ident, errors)?,
        inputs: Vec::new(),
        state: None,
    };
    let derives = function
        .attrs
        .extract_if(.., |attribute| attribute.path().is_ident("derive"));
    header.attributes.extend(derives);

    let mistake = mistake(&function.sig).map(|(tokens, message)| refused(tokens, message, errors));
    let mut arguments = Vec::new();
    for parameter in &mut function.sig.inputs {
        if let FnArg::Typed(parameter) = parameter {
            arguments.extend(argument(parameter, mistake.as_ref(), &mut header, errors));
        }
    }
    if function.sig.receiver().is_some() {
        return None;
    }
    let returned = match (mistake, &function.sig.output) {
        (Some(mistake), _) => mistake,
        (None, ReturnType::Type(_, ty)) => (**ty).clone(),
        (None, ReturnType::Default) => unreachable!("that is a mistake"),
    };
    let call = Call {
        function: ident,
        arguments,
        returned,
    };
    Some((source(header, job_options), call))
}

/// The workflow that runs the job with its own inputs, and has the job's output.
fn source(header: Header, job_options: Attribute) -> Source {
    let (name, fields) = (&header.name, header.inputs.iter().map(|input| &input.name));
    let statement = Statement {
        attributes: vec![job_options],
        phase: Phase::Main,
        action: Action::Run,
        job: name.clone().into(),
        value: parse_quote!(#name { #(#fields),* }),
        alias: None,
        after: Vec::new(),
        before: Vec::new(),
        clause: None,
    };
    Source {
        jobs: vec![statement],
        outputs: vec![name.clone().into()],
        header: Some(header),
        ..Source::default()
    }
}

/// Sorts the options into a `#[job(…)]` and a `#[workflow(…)]`.
fn options(args: TokenStream, errors: &mut Errors) -> (Attribute, Attribute) {
    let (mut job, mut workflow) = (Vec::new(), Vec::new());
    for item in errors
        .keep(NestedMeta::parse_meta_list(args))
        .unwrap_or_default()
    {
        let is_among = |names: &[&str]| matches!(&item, NestedMeta::Meta(meta) if names.iter().any(|name| meta.path().is_ident(name)));
        if is_among(&JOB_OPTIONS) {
            job.push(item);
        } else if is_among(&WORKFLOW_OPTIONS) {
            workflow.push(item);
        } else if is_among(&["allow_failure"]) {
            errors.at(item, "`allow_failure` changes what later jobs see; put it on the `run` statement in `workflow!`");
        } else {
            let known = [&JOB_OPTIONS[..], &WORKFLOW_OPTIONS].concat();
            read_options([item], &known, errors, |_, _| Ok(()));
        }
    }
    (
        parse_quote!(#[job(#(#job),*)]),
        parse_quote!(#[workflow(#(#workflow),*)]),
    )
}

/// `send_email` as `SendEmail`.
fn struct_name(function: &Ident, errors: &mut Errors) -> Option<Ident> {
    let text = function.unraw().to_string();
    let words = text.set_boundaries(&[Boundary::Underscore]);
    match syn::parse_str::<Ident>(&words.to_case(Case::Pascal)) {
        Ok(mut name) if name != text => {
            name.set_span(function.span());
            Some(name)
        }
        _ => {
            errors.at(
                function,
                "no struct can be named after this function; give it a name such as `send_email`",
            );
            None
        }
    }
}

/// The first thing, if any, that keeps a function with this signature from being a job.
fn mistake(signature: &Signature) -> Option<(TokenStream, &'static str)> {
    let is_opaque = |parameter: &&FnArg| matches!(parameter, FnArg::Typed(typed) if matches!(*typed.ty, Type::ImplTrait(_)));
    let generic = (signature
        .generics
        .params
        .first()
        .map(ToTokens::to_token_stream))
    .or_else(|| Some(signature.inputs.iter().find(is_opaque)?.to_token_stream()));
    Some(if let Some(receiver) = signature.receiver() {
        let message = "`#[job]` cannot go on a method; write a free function, and pass it the receiver as `#[state]`";
        (receiver.to_token_stream(), message)
    } else if signature.asyncness.is_none() {
        (
            signature.fn_token.to_token_stream(),
            "a job is awaited by its worker; make it an `async fn`",
        )
    } else if let Some(generic) = generic {
        (
            generic,
            "a `#[job]` function cannot be generic, since its runs are stored under one name; use a concrete, owned type",
        )
    } else if matches!(signature.output, ReturnType::Default) {
        (
            signature.ident.to_token_stream(),
            "a job returns a `Result`; add `-> JobResult`, and end with `Ok(())`",
        )
    } else if let ReturnType::Type(_, ty) = &signature.output
        && is_plainly_no_result(ty)
    {
        (
            ty.to_token_stream(),
            "a job returns a `Result`; write `-> JobResult<T>`, and put the value in `Ok`",
        )
    } else {
        return None;
    })
}

/// Any other name may be an alias of a `Result`, and is left to rustc.
fn is_plainly_no_result(ty: &Type) -> bool {
    const NAMES: &str =
        "bool char f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize Option String Vec";
    match ty {
        Type::Path(ty) => NAMES
            .split(' ')
            .any(|name| ty.path.segments[0].ident == name),
        ty => matches!(ty, Type::Tuple(_) | Type::Reference(_) | Type::Array(_)),
    }
}

/// Adds a parameter to `header`, as an input or as the state. After a `mistake`, that stands for its type.
fn argument(
    parameter: &mut PatType,
    mistake: Option<&Type>,
    header: &mut Header,
    errors: &mut Errors,
) -> Option<Argument> {
    let mut has_mark = |mark: &str| {
        parameter
            .attrs
            .extract_if(.., |attribute| attribute.path().is_ident(mark))
            .count()
            > 0
    };
    let (is_state, is_context) = (has_mark("state"), has_mark("context"));
    let attributes = parameter
        .attrs
        .extract_if(.., |attribute| changes_storage(attribute))
        .collect();
    let name = match &*parameter.pat {
        Pat::Ident(pattern) => Some(pattern.ident.clone()),
        _ => None,
    };
    if is_context {
        return Some(Argument::Context(parameter.ty.clone()));
    }
    if is_state {
        if header.state.is_some() {
            errors.at(
                &parameter,
                "a job has one `#[state]`; put both values in one struct",
            );
            return None;
        }
        let ty = mistake
            .cloned()
            .unwrap_or_else(|| state_type(&parameter.ty, errors));
        header.state = Some(Binding {
            attributes,
            name: name.unwrap_or_else(|| hidden("unnamed")),
            ty,
        });
        return Some(Argument::State);
    }
    let Some(name) = name else {
        errors.at(
            &parameter.pat,
            "a parameter is stored under its name; give it one, and take it apart in the body",
        );
        return None;
    };
    let ty = mistake
        .cloned()
        .unwrap_or_else(|| stored_type(&parameter.ty, errors));
    header.inputs.push(Binding {
        attributes,
        name: name.clone(),
        ty,
    });
    Some(Argument::Stored(name))
}

/// The `App` of `&App`.
fn state_type(ty: &Type, errors: &mut Errors) -> Type {
    match ty {
        Type::Group(group) => state_type(&group.elem, errors),
        Type::Reference(reference) if reference.mutability.is_none() => (*reference.elem).clone(),
        _ => refused(
            ty,
            "a worker's jobs share its state; take it by reference, as in `#[state] app: &App`",
            errors,
        ),
    }
}

fn stored_type(ty: &Type, errors: &mut Errors) -> Type {
    let message = "a parameter is stored with its run, so it cannot borrow; use an owned type such as `String`, \
                   or mark it `#[state]` or `#[context]`";
    if borrows(ty) {
        refused(ty, message, errors)
    } else {
        ty.clone()
    }
}
