//! The variables that an expression may read, so that it is given those and no others.

use proc_macro2::{TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::visit::{self, Visit};
use syn::{Expr, ExprPath, Ident, LitStr, Macro, Pat, PatIdent};

#[derive(Default)]
pub(super) struct Mentions {
    read: Vec<Ident>,
    /// Names that the expression binds somewhere, so that a read may not be of ours.
    bound: Vec<Ident>,
}

impl Mentions {
    pub(super) fn of(expression: &Expr) -> Self {
        let mut mentions = Self::default();
        mentions.visit_expr(expression);
        mentions
    }

    /// Leaves out the names that `pattern` binds around the expression.
    pub(super) fn under(mut self, pattern: &Pat) -> Self {
        let mut outer = Self::default();
        outer.visit_pat(pattern);
        self.read.retain(|name| !outer.binds(name));
        self
    }

    /// Whether it reads no variable at all.
    pub(super) fn is_empty(&self) -> bool {
        self.read.is_empty()
    }

    /// Where it first reads `name`.
    pub(super) fn find(&self, name: &Ident) -> Option<&Ident> {
        self.read.iter().find(|read| read.unraw() == name.unraw())
    }

    pub(super) fn binds(&self, name: &Ident) -> bool {
        self.bound.iter().any(|bound| bound.unraw() == name.unraw())
    }

    /// A macro's tokens have no known grammar: every word may be a variable, unless it is a field
    /// or part of a path, and every string may be a format.
    fn scan(&mut self, tokens: TokenStream) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let is = |at: Option<usize>, wanted: char| {
            let token = at.and_then(|at| tokens.get(at));
            matches!(token, Some(TokenTree::Punct(punct)) if punct.as_char() == wanted)
        };
        for (at, token) in tokens.iter().enumerate() {
            let (one_back, two_back) = (at.checked_sub(1), at.checked_sub(2));
            match token {
                TokenTree::Group(group) => self.scan(group.stream()),
                TokenTree::Ident(word) => {
                    let field = is(one_back, '.') && !is(two_back, '.');
                    if !(field || is(one_back, ':') && is(two_back, ':')) {
                        self.read.push(word.clone());
                    }
                    let named_argument = is(Some(at + 1), '=') && !is(Some(at + 2), '=');
                    if named_argument
                        || is(Some(at + 1), ':')
                        || is(one_back, '|') && is(Some(at + 1), '|')
                    {
                        self.bound.push(word.clone());
                    }
                }
                TokenTree::Literal(_) => {
                    if let Ok(text) = syn::parse2::<LitStr>(token.clone().into()) {
                        self.scan_format(&text);
                    }
                }
                TokenTree::Punct(_) => {}
            }
        }
    }

    /// Finds `{name}`, `{name:?}` and `{:name$}`.
    fn scan_format(&mut self, text: &LitStr) {
        let format = text.value().replace("{{", "");
        for hole in format
            .split('{')
            .skip(1)
            .filter_map(|rest| rest.split_once('}'))
        {
            let (argument, spec) = hole.0.split_once(':').unwrap_or((hole.0, ""));
            let counts = spec.split_inclusive('$').filter_map(|part| {
                let word = part
                    .strip_suffix('$')?
                    .rsplit(|c: char| !c.is_alphanumeric() && c != '_')
                    .next()?;
                Some(word.trim_start_matches(|c: char| c.is_ascii_digit()))
            });
            for name in counts.chain([argument.trim()]) {
                if let Ok(mut name) =
                    syn::parse_str::<Ident>(name).or_else(|_| syn::parse_str(&format!("r#{name}")))
                {
                    name.set_span(text.span());
                    self.read.push(name);
                }
            }
        }
    }
}

impl Visit<'_> for Mentions {
    fn visit_expr_path(&mut self, expression: &ExprPath) {
        self.read.extend(expression.path.get_ident().cloned());
    }

    fn visit_pat_ident(&mut self, pattern: &PatIdent) {
        self.bound.push(pattern.ident.clone());
        visit::visit_pat_ident(self, pattern);
    }

    fn visit_macro(&mut self, call: &Macro) {
        self.scan(call.tokens.clone());
    }
}
