//! The order of a query's rows, a row's place in it, and cursors.

use std::cmp::Ordering;
use std::fmt;
use std::marker::PhantomData;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use crate::model::encode::Memo;
use crate::model::schema::{Index, PRIMARY};
use crate::value::{SEPARATOR, Values};
use crate::{Error, Result};

/// A field and a direction, from `asc` or `desc` on a field constant.
#[must_use = "pass it to `order_by`"]
pub struct Sort<M> {
    index: &'static Index,
    descending: bool,
    model: PhantomData<fn() -> M>,
}

impl<M> Sort<M> {
    pub(super) fn new(index: &'static Index, descending: bool) -> Self {
        Self {
            index,
            descending,
            model: PhantomData,
        }
    }
}

impl<M> Clone for Sort<M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M> Copy for Sort<M> {}

impl<M> fmt::Debug for Sort<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sort")
            .field("field", &self.index.about.name)
            .field("descending", &self.descending)
            .finish()
    }
}

/// What [`Query::order_by`](crate::Query::order_by) takes: a [`Sort`] of the query's own model.
#[diagnostic::on_unimplemented(
    message = "`order_by` needs a field of `{M}` and a direction",
    label = "not a `Sort<{M}>`",
    note = "call `.asc()` or `.desc()` on a field constant of `{M}`"
)]
pub trait SortArg<M> {
    /// The sort itself.
    fn into_sort(self) -> Sort<M>;
}

#[diagnostic::do_not_recommend]
impl<M> SortArg<M> for Sort<M> {
    fn into_sort(self) -> Self {
        self
    }
}

/// For an enum, the entries of `None` and of each variant, in the order that they sort in. An index
/// has them by name, so that reordering variants changes nothing stored.
pub(super) fn variant_entries(index: &Index) -> Vec<Vec<u8>> {
    let names = index.shape.map_or(&[][..], |shape| shape.variants);
    if names.is_empty() {
        return Vec::new();
    }
    let entry = |name: Option<&&str>| {
        let mut entry = Vec::new();
        let mut out = Values::new(&mut entry, &index.label, false);
        match name {
            Some(name) => _ = out.start().text_part(name),
            None => out.start().none(),
        }
        entry
    };
    [None]
        .into_iter()
        .chain(names.iter().map(Some))
        .map(entry)
        .collect()
}

#[derive(Debug, Clone)]
pub(super) struct SortKey {
    pub(super) index: &'static Index,
    pub(super) descending: bool,
    pub(super) variants: Vec<Vec<u8>>,
}

impl SortKey {
    /// Where an enum's entry sorts. A variant that this program does not know comes last.
    pub(super) fn rank(&self, entry: &[u8]) -> usize {
        self.variants
            .iter()
            .position(|variant| variant == entry)
            .unwrap_or(self.variants.len())
    }
}

/// Sorts by each key, and then by id.
#[derive(Debug, Clone, Default)]
pub(super) struct Order {
    pub(super) keys: Vec<SortKey>,
    /// The direction of ids.
    pub(super) descending: bool,
    /// Whether the id was named, so that later keys can decide nothing.
    closed: bool,
}

/// A record's place in an [`Order`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Position {
    /// Its entry for each key.
    pub(super) entries: Vec<Vec<u8>>,
    /// What follows the entry in each of its index members: the id's ordered bytes, and the id.
    pub(super) tail: Vec<u8>,
}

fn directed(ordering: Ordering, descending: bool) -> Ordering {
    if descending {
        ordering.reverse()
    } else {
        ordering
    }
}

impl Order {
    pub(super) fn push<M>(
        &mut self,
        Sort {
            index, descending, ..
        }: Sort<M>,
    ) {
        if self.closed || self.keys.iter().any(|key| key.index.label == index.label) {
            return;
        }
        (self.descending, self.closed) = (descending, index.label == PRIMARY);
        if !self.closed {
            self.keys.push(SortKey {
                index,
                descending,
                variants: variant_entries(index),
            });
        }
    }

    pub(super) fn reverse(&mut self) {
        self.descending ^= true;
        self.keys.iter_mut().for_each(|key| key.descending ^= true);
    }

    pub(super) fn compare(&self, a: &Position, b: &Position) -> Ordering {
        let entries = self.keys.iter().zip(a.entries.iter().zip(&b.entries));
        entries
            .map(|(key, (a, b))| directed((key.rank(a), a).cmp(&(key.rank(b), b)), key.descending))
            .find(|ordering| ordering.is_ne())
            .unwrap_or_else(|| directed(a.tail.cmp(&b.tail), self.descending))
    }

    pub(super) fn position(&self, memo: &Memo, id: &str) -> Position {
        let entry = |label| memo.entry(label).unwrap_or(label);
        Position {
            entries: self
                .keys
                .iter()
                .map(|key| entry(&key.index.label).to_vec())
                .collect(),
            tail: [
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
    pub(super) fn cursor(&self, position: &Position) -> String {
        let parts = position.entries.iter().chain([&position.tail]);
        let parts: Vec<_> = self
            .directions()
            .zip(parts)
            .map(|(sign, part)| [&[sign], &part[..]].concat())
            .collect();
        URL_SAFE_NO_PAD.encode(parts.join(&SEPARATOR))
    }

    pub(super) fn parse_cursor(&self, text: &str) -> Result<Position> {
        let parse = || {
            let bytes = URL_SAFE_NO_PAD.decode(text).ok()?;
            let mut parts = bytes.splitn(self.keys.len() + 1, |&byte| byte == SEPARATOR);
            let parts = self
                .directions()
                .map(|sign| Some(parts.next()?.strip_prefix(&[sign])?.to_vec()));
            let mut entries: Vec<_> = parts.collect::<Option<_>>()?;
            let tail = entries.pop()?;
            let labelled = self
                .keys
                .iter()
                .zip(&entries)
                .all(|(key, entry)| entry.starts_with(&key.index.label));
            let is_tail =
                matches!(tail.first(), Some(&(b'=' | SEPARATOR))) && tail.contains(&SEPARATOR);
            (labelled && is_tail).then_some(Position { entries, tail })
        };
        parse().ok_or_else(|| Error::Parse {
            expected: "cursor for a query with this order".to_owned(),
            text: text.chars().take(200).collect(),
        })
    }
}
