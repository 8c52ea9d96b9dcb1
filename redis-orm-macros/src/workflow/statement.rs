//! One statement that declares a job, as it is written. Each clause has a function.

use darling::FromMeta;
use proc_macro2::{Delimiter, Group, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{
    Attribute, Expr, Ident, Lit, Pat, Path, PathArguments, Token, Type, parse_quote_spanned, token,
};

use crate::common::Millis;

mod keyword {
    syn::custom_keyword!(after);
    syn::custom_keyword!(before);
    syn::custom_keyword!(failure);
    syn::custom_keyword!(finally);
    syn::custom_keyword!(on);
    syn::custom_keyword!(run);
    syn::custom_keyword!(sleep);
    syn::custom_keyword!(start);
    syn::custom_keyword!(timeout);
    syn::custom_keyword!(until);
    syn::custom_keyword!(wait);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Main,
    OnFailure,
    Finally,
}

pub(super) enum Clause {
    If(Expr),
    For(Box<Pat>, Expr),
}

/// What a statement does, by its first word.
pub(super) enum Action {
    Run,
    Wait { signal: Box<Type>, times_out: bool },
    Sleep,
    Start,
}

impl Action {
    /// The statement in full.
    fn usage(&self) -> &'static str {
        match self {
            Self::Run => {
                "a statement is `run Job { … } as name after [A] before [B] if …;`, in that order, with `for x in …` in place of `if`"
            }
            Self::Start => {
                "a statement is `start Workflow { … } as name after [A] before [B] if …;`, in that order, with `for x in …` in place of `if`"
            }
            Self::Wait { .. } => {
                "a statement is `wait Type as name after [A] before [B] timeout \"3d\" if …;`, in that order"
            }
            Self::Sleep => {
                "a statement is `sleep \"2h\" as name after [A] before [B] if …;`, in that order"
            }
        }
    }

    /// Whether it only waits, and so can neither fail by itself nor be done for each item.
    pub(super) fn is_passive(&self) -> bool {
        matches!(self, Self::Wait { .. } | Self::Sleep)
    }
}

pub(super) struct Statement {
    pub(super) attributes: Vec<Attribute>,
    pub(super) phase: Phase,
    pub(super) action: Action,
    /// The type of the job, the child or the signal, which is its name unless it has an `alias`. It has a
    /// turbofish, so that it is both a type and an expression.
    pub(super) job: Path,
    /// The expression that gives its [`runnable`](Self::runnable).
    pub(super) value: Expr,
    pub(super) alias: Option<Ident>,
    pub(super) after: Vec<Path>,
    pub(super) before: Vec<Path>,
    pub(super) clause: Option<Clause>,
}

impl Statement {
    pub(super) fn type_name(&self) -> &Ident {
        &self
            .job
            .segments
            .last()
            .expect("a path has a segment")
            .ident
    }

    /// The type that the runtime runs.
    pub(super) fn runnable(&self) -> TokenStream {
        let job = &self.job;
        match &self.action {
            Action::Run => quote!(#job),
            Action::Wait { signal, .. } => {
                quote_spanned!(job.span()=> <__flow::Probed<{ __flow::Probe::<#signal>::IS_PAYLOAD }> as __flow::Awaitable<#signal>>::Job)
            }
            Action::Sleep => quote_spanned!(job.span()=> __flow::Deadline),
            Action::Start => {
                quote_spanned!(job.span()=> <<#job as __orm::Workflow>::Output as __flow::Startable<#job>>::Job)
            }
        }
    }

    pub(super) fn ident(&self) -> &Ident {
        self.alias.as_ref().unwrap_or_else(|| self.type_name())
    }

    /// The name that it is stored under.
    pub(super) fn name(&self) -> String {
        self.ident().unraw().to_string()
    }
}

/// Whether a word that says what a statement does comes next.
pub(super) fn peek_verb(input: ParseStream<'_>) -> bool {
    input.peek(keyword::run)
        || input.peek(keyword::wait)
        || input.peek(keyword::sleep)
        || input.peek(keyword::start)
}

pub(super) fn parse(attributes: Vec<Attribute>, input: ParseStream<'_>) -> syn::Result<Statement> {
    let (phase, verb) = (phase(input)?, input.span());
    let (action, job, value) = subject(input)?;
    if action.is_passive() && phase != Phase::Main {
        let message = "`on failure` and `finally` go with `run` or `start`; to wait there, `start` a workflow that does";
        return Err(syn::Error::new(verb, message));
    }
    let mut statement = Statement {
        attributes,
        phase,
        action,
        job,
        value,
        alias: alias(input)?,
        after: wires::<keyword::after>(input)?,
        before: wires::<keyword::before>(input)?,
        clause: None,
    };
    timeout(&mut statement, input)?;
    statement.clause = clause(&statement.action, input)?;
    end(&statement, input)?;
    Ok(statement)
}

/// The verb and what follows it: the statement's action, its `job` and its `value`.
fn subject(input: ParseStream<'_>) -> syn::Result<(Action, Path, Expr)> {
    if input.parse::<Option<keyword::run>>()?.is_some() {
        let (job, value) = job(input)?;
        Ok((Action::Run, job, value))
    } else if input.parse::<Option<keyword::start>>()?.is_some() {
        let (child, inputs) = job(input)?;
        let value = parse_quote_spanned!(child.span()=> <<#child as __orm::Workflow>::Output as __flow::Startable<#child>>::job(#inputs));
        Ok((Action::Start, child, value))
    } else if input.parse::<Option<keyword::wait>>()?.is_some() {
        wait(input)
    } else if let Some(word) = input.parse::<Option<keyword::sleep>>()? {
        Ok((
            Action::Sleep,
            Ident::new("sleep", word.span).into(),
            sleep(input)?,
        ))
    } else {
        Err(input.error(
            "expected `run`, `wait`, `sleep`, `start`, `on failure`, `finally`, `link` or `output`",
        ))
    }
}

fn wait(input: ParseStream<'_>) -> syn::Result<(Action, Path, Expr)> {
    let usage = |span: Span| {
        syn::Error::new(
            span,
            "write `wait Type as name;`, with the type of the signal",
        )
    };
    let signal: Type = input.parse().map_err(|error| usage(error.span()))?;
    let name = match &signal {
        Type::Path(named) => named.path.clone(),
        _ if input.peek(Token![as]) => Ident::new("wait", signal.span()).into(),
        _ => return Err(usage(signal.span())),
    };
    let value =
        parse_quote_spanned!(signal.span()=> __flow::Wait::new(::core::option::Option::None));
    let (signal, times_out) = (Box::new(signal), false);
    Ok((Action::Wait { signal, times_out }, name, value))
}

fn timeout(statement: &mut Statement, input: ParseStream<'_>) -> syn::Result<()> {
    let Some(word) = input.parse::<Option<keyword::timeout>>()? else {
        return Ok(());
    };
    let Action::Wait { times_out, .. } = &mut statement.action else {
        let message =
            "only a `wait` ends in `timeout`; give a job one with `#[job(timeout = \"30s\")]`";
        return Err(syn::Error::new(word.span, message));
    };
    let (timeout, span) = (duration(input)?, statement.job.span());
    *times_out = true;
    statement.value =
        parse_quote_spanned!(span=> __flow::Wait::new(::core::option::Option::Some(#timeout)));
    Ok(())
}

fn sleep(input: ParseStream<'_>) -> syn::Result<Expr> {
    if input.parse::<Option<keyword::until>>()?.is_some() {
        let time = operand(
            input,
            "a time is a name or an expression in parentheses, such as a `SystemTime` input",
        )?;
        return Ok(parse_quote_spanned!(time.span()=> __flow::Deadline::at(#time)));
    }
    let duration = duration(input)?;
    Ok(parse_quote_spanned!(duration.span()=> __flow::Deadline::After(#duration)))
}

fn duration(input: ParseStream<'_>) -> syn::Result<Expr> {
    if input.peek(Lit) {
        let literal: Lit = input.parse()?;
        let millis = Millis::from_value(&literal)?;
        return Ok(
            parse_quote_spanned!(literal.span()=> ::core::time::Duration::from_millis(#millis)),
        );
    }
    operand(
        input,
        "a duration is a literal such as \"2h\", a name, or an expression in parentheses",
    )
}

/// A name, or an expression in parentheses. Any other expression would take a following `as` for a cast.
fn operand(input: ParseStream<'_>, usage: &str) -> syn::Result<Expr> {
    let refusal = input.error(usage);
    let operand = if input.peek(token::Paren) {
        syn::parse2(input.parse::<Group>()?.stream())?
    } else {
        let name: Path = input.parse().map_err(|_| refusal.clone())?;
        syn::parse_quote!(#name)
    };
    let is_whole = input.is_empty() || input.peek(Token![;]) || input.peek(Ident::peek_any);
    if is_whole { Ok(operand) } else { Err(refusal) }
}

fn phase(input: ParseStream<'_>) -> syn::Result<Phase> {
    if input.parse::<Option<keyword::on>>()?.is_some() {
        input.parse::<keyword::failure>()?;
        return Ok(Phase::OnFailure);
    }
    let finally = input.parse::<Option<keyword::finally>>()?;
    Ok(finally.map_or(Phase::Main, |_| Phase::Finally))
}

/// The job's type, and the expression that gives the job.
fn job(input: ParseStream<'_>) -> syn::Result<(Path, Expr)> {
    let mut job: Path = input.parse()?;
    for segment in &mut job.segments {
        if let PathArguments::AngleBracketed(arguments) = &mut segment.arguments {
            arguments.colon2_token.get_or_insert_default();
        }
    }
    let parameters = input.fork().parse::<Group>().ok();
    let parameters = parameters
        .filter(|group| matches!(group.delimiter(), Delimiter::Brace | Delimiter::Parenthesis));
    if parameters.is_some() {
        input.parse::<Group>()?;
    }
    let value = syn::parse2(quote::quote!(#job #parameters))?;
    Ok((job, value))
}

fn alias(input: ParseStream<'_>) -> syn::Result<Option<Ident>> {
    let word = input.parse::<Option<Token![as]>>()?;
    word.map(|_| input.parse()).transpose()
}

/// The names that follow `Word`, which is `after` or `before`.
fn wires<Word: Parse + token::Token>(input: ParseStream<'_>) -> syn::Result<Vec<Path>> {
    let word = input.parse::<Option<Word>>()?;
    word.map_or(Ok(Vec::new()), |_| names(input))
}

/// Says what is wrong if anything but `;` follows the statement.
fn end(statement: &Statement, input: ParseStream<'_>) -> syn::Result<()> {
    if statement.clause.is_some() && (input.peek(Token![if]) || input.peek(Token![for])) {
        return Err(input.error(
            "`for` and `if` cannot be used together; filter the items, as in `for x in xs.into_iter().filter(…)`",
        ));
    }
    if !input.peek(Token![;]) {
        return Err(input.error(format!("expected `;`; {}", statement.action.usage())));
    }
    Ok(())
}

fn names(input: ParseStream<'_>) -> syn::Result<Vec<Path>> {
    if !input.peek(token::Bracket) {
        return Ok(vec![input.parse()?]);
    }
    let content;
    syn::bracketed!(content in input);
    Ok(Punctuated::<Path, Token![,]>::parse_terminated(&content)?
        .into_iter()
        .collect())
}

fn clause(action: &Action, input: ParseStream<'_>) -> syn::Result<Option<Clause>> {
    if input.parse::<Option<Token![if]>>()?.is_some() {
        if input.peek(Token![let]) {
            return Err(input.error("`if` takes a `bool`; to run the job on an `Option`'s value, write `for value in option`"));
        }
        return Ok(Some(Clause::If(input.parse()?)));
    }
    if action.is_passive() && input.peek(Token![for]) {
        return Err(input.error(
            "`for` goes with `run` or `start`; to wait for each item, `start` a workflow that does",
        ));
    }
    if input.parse::<Option<Token![for]>>()?.is_none() {
        return Ok(None);
    }
    let pattern = input.call(Pat::parse_single)?;
    input.parse::<Token![in]>()?;
    Ok(Some(Clause::For(Box::new(pattern), input.parse()?)))
}
