//! The header and the list of statements, as they are written.

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, Ident, Path, Token, Type, Visibility, token};

use super::statement::{self, Statement};
use crate::common::Errors;

mod keyword {
    syn::custom_keyword!(link);
    syn::custom_keyword!(output);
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
                source.jobs.push(statement::parse(attributes, input)?);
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
    visible || !statement::peek_verb(&fork) && (!fork.peek2(Ident) || fork.peek2(keyword::with))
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
