//! The statements, as they are written.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, Ident, Pat, Path, PathArguments, Token, Type, Visibility, token};

use crate::common::Errors;

mod keyword {
    syn::custom_keyword!(after);
    syn::custom_keyword!(before);
    syn::custom_keyword!(failure);
    syn::custom_keyword!(finally);
    syn::custom_keyword!(link);
    syn::custom_keyword!(on);
    syn::custom_keyword!(output);
    syn::custom_keyword!(run);
    syn::custom_keyword!(with);
}

#[derive(Default)]
pub(super) struct Source {
    pub(super) header: Option<Header>,
    pub(super) links: Vec<Link>,
    pub(super) jobs: Vec<Statement>,
    /// The name in each `output` statement.
    pub(super) outputs: Vec<Path>,
    /// A statement could not be read, so names that seem unknown may be its.
    pub(super) incomplete: bool,
}

pub(super) struct Header {
    pub(super) attributes: Vec<Attribute>,
    pub(super) visibility: Visibility,
    pub(super) name: Ident,
    pub(super) inputs: Vec<Binding>,
    pub(super) state: Option<Binding>,
}

/// `name: Type`.
pub(super) struct Binding {
    pub(super) attributes: Vec<Attribute>,
    pub(super) name: Ident,
    pub(super) ty: Type,
}

pub(super) struct Link {
    pub(super) label: Ident,
    pub(super) id: Expr,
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

pub(super) struct Statement {
    pub(super) attributes: Vec<Attribute>,
    pub(super) phase: Phase,
    /// With a turbofish, so that it is both a type and an expression.
    pub(super) job: Path,
    /// The job with its parameters.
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

    pub(super) fn ident(&self) -> &Ident {
        self.alias.as_ref().unwrap_or_else(|| self.type_name())
    }

    /// The name that it is stored under.
    pub(super) fn name(&self) -> String {
        self.ident().unraw().to_string()
    }
}

/// Fails only if the header cannot be read. A statement that cannot is reported and passed over.
pub(super) fn source(tokens: TokenStream, errors: &mut Errors) -> syn::Result<Source> {
    let mut source = Source::default();
    for (position, tokens) in split(tokens).into_iter().enumerate() {
        let mut in_header = false;
        let read = |input: ParseStream<'_>| {
            let attributes = input.call(Attribute::parse_outer)?;
            if input.peek(keyword::link) {
                refuse_attributes("link", &attributes, errors);
                source.links.push(input.parse()?);
            } else if position == 0 && starts_header(input) {
                in_header = true;
                source.header = Some(header(attributes, input)?);
            } else if input.peek(keyword::output) {
                refuse_attributes("output", &attributes, errors);
                source.outputs.push(output(input)?);
            } else {
                source.jobs.push(statement(attributes, input)?);
            }
            input.parse::<Token![;]>().map(drop)
        };
        if let Err(error) = read.parse2(tokens) {
            if in_header {
                return Err(error);
            }
            errors.push(error);
            source.incomplete = true;
        }
    }
    Ok(source)
}

fn refuse_attributes(word: &str, attributes: &[Attribute], errors: &mut Errors) {
    for attribute in attributes {
        errors.at(attribute, format!("`{word}` takes no attribute"));
    }
}

/// The statements, each with its `;`.
fn split(tokens: TokenStream) -> Vec<TokenStream> {
    let (mut statements, mut ended) = (Vec::new(), true);
    for token in tokens {
        if ended {
            statements.push(TokenStream::new());
        }
        ended = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == ';');
        statements
            .last_mut()
            .expect("one was pushed")
            .extend([token]);
    }
    statements
}

/// Two words in a row are a statement, if perhaps a misspelt one.
fn starts_header(input: ParseStream<'_>) -> bool {
    let fork = input.fork();
    let visible = !matches!(fork.parse(), Ok(Visibility::Inherited));
    visible || !fork.peek(keyword::run) && (!fork.peek2(Ident) || fork.peek2(keyword::with))
}

fn header(attributes: Vec<Attribute>, input: ParseStream<'_>) -> syn::Result<Header> {
    let (visibility, name) = (input.parse()?, input.parse()?);
    let mut inputs = Vec::new();
    if input.peek(token::Paren) {
        let content;
        syn::parenthesized!(content in input);
        inputs.extend(Punctuated::<Binding, Token![,]>::parse_terminated(
            &content,
        )?);
    }
    let with = input.parse::<Option<keyword::with>>()?;
    Ok(Header {
        attributes,
        visibility,
        name,
        inputs,
        state: with.map(|_| input.parse()).transpose()?,
    })
}

impl Default for Header {
    fn default() -> Self {
        Self {
            attributes: vec![syn::parse_quote!(#[derive(Debug, Clone, Copy)])],
            visibility: syn::parse_quote!(pub),
            name: Ident::new("Flow", Span::call_site()),
            inputs: Vec::new(),
            state: None,
        }
    }
}

impl Parse for Binding {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let (attributes, name) = (input.call(Attribute::parse_outer)?, input.parse()?);
        input.parse::<Token![:]>()?;
        Ok(Self {
            attributes,
            name,
            ty: input.parse()?,
        })
    }
}

impl Parse for Link {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        input.parse::<keyword::link>()?;
        let (label, content) = (input.parse()?, input.parse::<Group>());
        let content =
            content.map_err(|error| syn::Error::new(error.span(), "write `link Label(id);`"))?;
        Ok(Self {
            label,
            id: syn::parse2(content.stream())?,
        })
    }
}

fn output(input: ParseStream<'_>) -> syn::Result<Path> {
    input.parse::<keyword::output>()?;
    match input.parse() {
        Ok(name) if input.peek(Token![;]) => Ok(name),
        _ => Err(input.error("write `output name;`, with the name of one job")),
    }
}

fn statement(attributes: Vec<Attribute>, input: ParseStream<'_>) -> syn::Result<Statement> {
    let phase = phase(input)?;
    if input.parse::<Option<keyword::run>>()?.is_none() {
        return Err(
            input.error("expected `run`, `on failure run`, `finally run`, `link` or `output`")
        );
    }
    let (job, value) = job(input)?;
    let statement = Statement {
        attributes,
        phase,
        job,
        value,
        alias: alias(input)?,
        after: wires::<keyword::after>(input)?,
        before: wires::<keyword::before>(input)?,
        clause: clause(input)?,
    };
    end(&statement, input)?;
    Ok(statement)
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
        return Err(input.error(
            "expected `;`; a statement is `run Job { … } as name after [A] before [B] if …;`, \
             in that order, with `for x in …` in place of `if`",
        ));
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

fn clause(input: ParseStream<'_>) -> syn::Result<Option<Clause>> {
    if input.parse::<Option<Token![if]>>()?.is_some() {
        if input.peek(Token![let]) {
            return Err(input.error("`if` takes a `bool`; to run the job on an `Option`'s value, write `for value in option`"));
        }
        return Ok(Some(Clause::If(input.parse()?)));
    }
    if input.parse::<Option<Token![for]>>()?.is_none() {
        return Ok(None);
    }
    let pattern = input.call(Pat::parse_single)?;
    input.parse::<Token![in]>()?;
    Ok(Some(Clause::For(Box::new(pattern), input.parse()?)))
}
