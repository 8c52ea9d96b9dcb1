//! Which tenant a page is about, as its path says.

use maud::{Markup, html};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use redis_orm::Db;

use crate::widgets::{CELL, name};

/// The dashboard's `Db`, and the scopes inside it that the path names: `/in/@acme@eu/tables`.
#[derive(Clone)]
pub(crate) struct Place {
    top: Db,
    scopes: Vec<String>,
    /// Leads from the page's address to the folder of this place's pages. It is empty but for unknown paths.
    pub(crate) up: String,
}

impl Place {
    /// `path` starts where the dashboard is mounted.
    pub(crate) fn new(top: Db, path: &str) -> Self {
        let segments = Vec::from_iter(path.split('/').skip(1));
        let (scopes, rest) = match &segments[..] {
            ["in", scopes, rest @ ..] if !rest.is_empty() => (decode(scopes), rest),
            rest => (Vec::new(), rest),
        };
        Self {
            top,
            scopes,
            up: "../".repeat(rest.len().saturating_sub(1)),
        }
    }

    pub(crate) fn db(&self) -> Db {
        self.scopes
            .iter()
            .fold(self.top.clone(), |db, name| db.scope(name))
    }

    /// A link to `page` in the scope that `names` lead to from this place.
    pub(crate) fn inside(&self, names: &[String], page: &str) -> String {
        match names {
            [] => page.to_owned(),
            names => self.link(&[&self.scopes, names].concat(), page),
        }
    }

    fn link(&self, scopes: &[String], page: &str) -> String {
        let top = if self.scopes.is_empty() { "" } else { "../../" };
        match scopes {
            [] => format!("{}{top}{page}", self.up),
            scopes => format!("{}{top}in/{}/{page}", self.up, encode(scopes)),
        }
    }

    /// The prefix and every scope. Those that the dashboard can show lead to their `page`.
    pub(crate) fn breadcrumb(&self, page: &str) -> Markup {
        let fixed = [vec![self.top.prefix().to_owned()], self.top.scope_path()].concat();
        let steps = fixed.iter().chain(&self.scopes).enumerate();
        html! {
            nav #place aria-label="Prefix and scopes" {
                @for (at, step) in steps {
                    span.muted { @match at { 0 => "prefix ", 1 => ", scope ", _ => " / " } }
                    @match (at + 1).checked_sub(fixed.len()).filter(|depth| *depth < self.scopes.len()) {
                        Some(depth) => a.code href=(self.link(&self.scopes[..depth], page)) { (name(step, CELL)) },
                        None => strong.code { (name(step, CELL)) },
                    }
                }
            }
        }
    }
}

/// Each name has an `@` before it, which also keeps `..` from being a step up. Escapes start with `~`,
/// since a proxy may decode those that start with `%`.
fn encode(scopes: &[String]) -> String {
    let encoded = |name: &String| format!("@{}", utf8_percent_encode(name, NON_ALPHANUMERIC));
    String::from_iter(scopes.iter().map(encoded)).replace('%', "~")
}

fn decode(segment: &str) -> Vec<String> {
    let decoded = |name: &str| {
        percent_decode_str(&name.replace('~', "%"))
            .decode_utf8_lossy()
            .into_owned()
    };
    segment
        .strip_prefix('@')
        .unwrap_or(segment)
        .split('@')
        .map(decoded)
        .collect()
}
