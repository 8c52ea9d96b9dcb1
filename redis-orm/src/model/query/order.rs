//! The order of a query's rows, a row's place in it, and cursors.

use std::cmp::Ordering;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use crate::model::schema::index::Index;
use crate::model::schema::member::PRIMARY;
use crate::model::schema::memo::Memo;
use crate::value::SEPARATOR;
use crate::{Error, Result};

/// One index that rows are sorted by.
#[derive(Debug, Clone)]
pub(crate) struct SortKey {
    pub(crate) index: &'static Index,
    pub(crate) descending: bool,
    /// The entries of an enum, in the order that they sort in.
    pub(crate) variants: Vec<Vec<u8>>,
}

impl SortKey {
    /// Where an enum's entry sorts. A variant that this program does not know, and that was written
    /// after the query checked for those, comes last.
    pub(crate) fn rank(&self, entry: &[u8]) -> usize {
        Self::rank_among(&self.variants, entry)
    }

    pub(crate) fn rank_among(variants: &[Vec<u8>], entry: &[u8]) -> usize {
        variants
            .iter()
            .position(|variant| variant == entry)
            .unwrap_or(variants.len())
    }
}

/// Sorts by each key, and then by id.
#[derive(Debug, Clone, Default)]
pub(crate) struct Order {
    pub(crate) keys: Vec<SortKey>,
    /// The direction of ids.
    pub(crate) descending: bool,
    /// Whether the id was named, so that later keys can decide nothing.
    closed: bool,
}

/// A record's place in an [`Order`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Position {
    /// Its entry for each key.
    pub(crate) entries: Vec<Vec<u8>>,
    /// What follows the entry in each of its index members: the id's ordered bytes, and the id.
    pub(crate) suffix: Vec<u8>,
}

fn directed(ordering: Ordering, descending: bool) -> Ordering {
    if descending {
        ordering.reverse()
    } else {
        ordering
    }
}

impl Order {
    pub(crate) fn push(&mut self, index: &'static Index, descending: bool) {
        if self.closed || self.keys.iter().any(|key| key.index.label == index.label) {
            return;
        }
        (self.descending, self.closed) = (descending, index.label == PRIMARY);
        if !self.closed {
            self.keys.push(SortKey {
                index,
                descending,
                variants: index.variant_entries(),
            });
        }
    }

    pub(crate) fn reverse(&mut self) {
        self.descending ^= true;
        self.keys.iter_mut().for_each(|key| key.descending ^= true);
    }

    pub(crate) fn compare(&self, a: &Position, b: &Position) -> Ordering {
        let entries = self.keys.iter().zip(a.entries.iter().zip(&b.entries));
        entries
            .map(|(key, (a, b))| directed((key.rank(a), a).cmp(&(key.rank(b), b)), key.descending))
            .find(|ordering| ordering.is_ne())
            .unwrap_or_else(|| directed(a.suffix.cmp(&b.suffix), self.descending))
    }

    pub(crate) fn position(&self, memo: &Memo, id: &str) -> Position {
        let entry = |label| memo.entry(label).unwrap_or(label);
        Position {
            entries: self
                .keys
                .iter()
                .map(|key| entry(&key.index.label).to_vec())
                .collect(),
            suffix: [
                &entry(&PRIMARY)[PRIMARY.len()..],
                &[SEPARATOR],
                id.as_bytes(),
            ]
            .concat(),
        }
    }

    fn directions(&self) -> impl Iterator<Item = u8> {
        let descending = self
            .keys
            .iter()
            .map(|key| key.descending)
            .chain([self.descending]);
        descending.map(|descending| if descending { b'-' } else { b'+' })
    }

    /// Text that is safe in a URL.
    pub(crate) fn cursor(&self, position: &Position) -> String {
        let parts = position.entries.iter().chain([&position.suffix]);
        let parts: Vec<_> = self
            .directions()
            .zip(parts)
            .map(|(sign, part)| [&[sign], &part[..]].concat())
            .collect();
        URL_SAFE_NO_PAD.encode(parts.join(&SEPARATOR))
    }

    pub(crate) fn parse_cursor(&self, text: &str) -> Result<Position> {
        let parse = || {
            let bytes = URL_SAFE_NO_PAD.decode(text).ok()?;
            let mut parts = bytes.splitn(self.keys.len() + 1, |&byte| byte == SEPARATOR);
            let parts = self
                .directions()
                .map(|sign| Some(parts.next()?.strip_prefix(&[sign])?.to_vec()));
            let mut entries: Vec<_> = parts.collect::<Option<_>>()?;
            let suffix = entries.pop()?;
            let labelled = self
                .keys
                .iter()
                .zip(&entries)
                .all(|(key, entry)| entry.starts_with(&key.index.label));
            let is_suffix =
                matches!(suffix.first(), Some(&(b'=' | SEPARATOR))) && suffix.contains(&SEPARATOR);
            (labelled && is_suffix).then_some(Position { entries, suffix })
        };
        parse().ok_or_else(|| Error::Parse {
            expected: "cursor for a query with this order".to_owned(),
            text: text.chars().take(200).collect(),
        })
    }
}
