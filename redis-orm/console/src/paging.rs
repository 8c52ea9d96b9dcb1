//! Going back and forth in a listing whose cursors lead only forward.

use maud::Markup;
use serde::Deserialize;

use crate::widgets::{pager, url};

/// How many earlier pages a link remembers. From the earliest of them, the way back leads to the first page.
const REMEMBERED: usize = 20;

/// Where a page starts, and where those before it did.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Paging {
    after: String,
    /// The cursors of earlier pages, joined by spaces, which no cursor has.
    trail: String,
}

impl Paging {
    /// The page's cursor, unless it is the first.
    pub(crate) fn after(&self) -> Option<&str> {
        Some(self.after.as_str()).filter(|after| !after.is_empty())
    }

    /// The parameters that lead to this same page.
    pub(crate) fn parameters(&self) -> [(&str, &str); 2] {
        [("after", &self.after), ("trail", &self.trail)]
    }

    /// Links to the pages on either side, for the listing at `page` with this `query`.
    pub(crate) fn links(&self, page: &str, query: &[(&str, &str)], next: Option<&str>) -> Markup {
        let to = |cursors: &[&str]| {
            let (after, trail) = cursors.split_last().unwrap_or((&"", &[]));
            let trail = trail[trail.len().saturating_sub(REMEMBERED)..].join(" ");
            let paging = [("after", *after), ("trail", &trail)];
            url(
                page,
                &[
                    query,
                    &paging[..usize::from(!after.is_empty()) + usize::from(!trail.is_empty())],
                ]
                .concat(),
            )
        };
        let trail = Vec::from_iter(self.trail.split_whitespace());
        let onward = |next| {
            to(&Vec::from_iter(
                trail.iter().copied().chain(self.after()).chain([next]),
            ))
        };
        pager(self.after().map(|_| to(&trail)), next.map(onward))
    }
}
