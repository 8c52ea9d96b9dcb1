//! Where entries are kept.

use std::fmt::Write;

use super::format::LIST;
use crate::base::key::{Namespace, escape, escape_into, glob, unescape_text};
use crate::common::directory::Directory;
use crate::{Error, Result};

/// The most bytes in a key, once escaped.
const LONGEST_KEY: usize = 4096;

/// What the key of a tag has where that of an entry has `c:` and its cache's name.
const TAG_STEM: &str = "ct:";

/// The keys of one cache.
#[derive(Debug, Clone)]
pub(crate) struct Keys {
    name: String,
    /// `shop:{c:Product:`
    stem: String,
    /// `shop:{ct:`
    tag_stem: String,
    pub(crate) directory: Directory,
}

/// Where one entry is kept: a string, an element of a list, or a whole list.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Address {
    /// The Redis key, and then the field.
    text: String,
    /// Where the field starts, if the key is a hash.
    field_at: Option<usize>,
    /// Where the versions of the entry's tags are kept.
    tags: Vec<Address>,
}

impl Keys {
    pub(crate) fn new(namespace: &Namespace, name: &str) -> Self {
        Self {
            name: name.to_owned(),
            stem: namespace.open_tag(&format!("c:{}:", escape(name))),
            tag_stem: namespace.open_tag(TAG_STEM),
            directory: Self::directory_of(namespace),
        }
    }

    /// The keys of a namespace's tags, which are written as if they were one cache's entries.
    pub(crate) fn of_tags(namespace: &Namespace) -> Self {
        Self {
            stem: namespace.open_tag(TAG_STEM),
            ..Self::new(namespace, "a tag")
        }
    }

    /// The names of all caches in a namespace.
    pub(crate) fn directory_of(namespace: &Namespace) -> Directory {
        Directory(namespace.tagged("c"))
    }

    /// Text that no other cache or scope has.
    pub(crate) fn id(&self) -> &str {
        &self.stem
    }

    /// Matches every entry and list, and neither intents nor counters.
    pub(crate) fn pattern(&self) -> String {
        glob(&self.stem) + "*}"
    }

    /// An entry with a key of its own. `write` appends escaped text.
    pub(crate) fn plain(&self, write: impl FnOnce(&mut String)) -> Result<Address> {
        self.under(&self.stem, write)
    }

    /// A tag, which all caches of the namespace share. `write_value` appends escaped text.
    pub(crate) fn tag(&self, name: &str, write_value: impl FnOnce(&mut String)) -> Result<Address> {
        self.under(&self.tag_stem, |out| {
            escape_into(out, name);
            out.push(':');
            write_value(out);
        })
    }

    fn under(&self, stem: &str, write: impl FnOnce(&mut String)) -> Result<Address> {
        let mut text = String::with_capacity(stem.len() + 32);
        text.push_str(stem);
        write(&mut text);
        Error::check_size(text.len() - stem.len(), LONGEST_KEY, || {
            format!("a key of {}", self.name)
        })?;
        text.push('}');
        Ok(Address {
            text,
            field_at: None,
            tags: Vec::new(),
        })
    }

    /// A whole list.
    pub(crate) fn list(&self, write_owner: impl FnOnce(&mut String)) -> Result<Address> {
        Ok(self.plain(write_owner)?.with_field(LIST))
    }

    /// One element of a list. The text of its key is the owner's, a colon and the rest.
    pub(crate) fn element(
        &self,
        write_owner: impl FnOnce(&mut String),
        write_key: impl FnOnce(&mut String),
    ) -> Result<Address> {
        let (list, whole) = (self.plain(write_owner)?, self.plain(write_key)?.text);
        let field = &whole[list.text.len()..whole.len() - 1];
        Ok(list.with_field(field))
    }

    /// The escaped text that names the entry or list at a Redis key.
    pub(crate) fn part<'a>(&self, key: &'a str) -> &'a str {
        &key[self.stem.len()..key.len() - 1]
    }

    /// The user's key, for messages.
    pub(crate) fn label(&self, address: &Address) -> String {
        self.label_in(address, address.element())
    }

    /// The same for an `element` of the list that `address` is or belongs to.
    pub(crate) fn label_in(&self, address: &Address, element: Option<&str>) -> String {
        let mut label = self.part(address.key()).to_owned();
        if let Some(field) = element {
            let _ = write!(label, ":{field}");
        }
        unescape_text(&label)
    }
}

impl Address {
    fn with_field(self, field: &str) -> Self {
        Self {
            field_at: Some(self.text.len()),
            text: self.text + field,
            ..self
        }
    }

    pub(crate) fn with_tags(self, tags: Vec<Self>) -> Self {
        Self { tags, ..self }
    }

    pub(crate) fn tags(&self) -> &[Self] {
        &self.tags
    }

    /// Text that is this address's alone.
    pub(crate) fn id(&self) -> &str {
        &self.text
    }

    pub(crate) fn key(&self) -> &str {
        &self.text[..self.field_at.unwrap_or(self.text.len())]
    }

    pub(crate) fn field(&self) -> Option<&str> {
        self.field_at.map(|at| &self.text[at..])
    }

    pub(crate) fn is_list(&self) -> bool {
        self.field() == Some(LIST)
    }

    /// The field, if this is one element of a list.
    pub(crate) fn element(&self) -> Option<&str> {
        self.field().filter(|field| *field != LIST)
    }

    /// The whole list, if this is one element of a list.
    pub(crate) fn list(&self) -> Option<Self> {
        self.element().map(|_| Self {
            text: [self.key(), LIST].concat(),
            field_at: self.field_at,
            tags: self.tags.clone(),
        })
    }

    /// The `KEYS` of `lib/entry.lua`.
    pub(super) fn script_keys(&self) -> Vec<String> {
        let (key, intents) = (self.key().to_owned(), [self.key(), ":w"].concat());
        match self.element() {
            Some(field) => vec![key, [&intents, ":", field].concat(), intents],
            None => vec![key, intents],
        }
    }

    /// The key of the last id that was given out for this list.
    pub(crate) fn counter(&self) -> String {
        [self.key(), ":id"].concat()
    }
}

/// Where a counter is kept for a while after its scope was cleared: under the same prefix and tag,
/// but where no scope's pattern finds it.
pub(super) fn retired_counter(counter: &str) -> String {
    counter.replacen('{', "~{", 1)
}

/// What a cache keeps in a Redis key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum KeyKind {
    /// An entry, a list or a tag.
    Entry,
    Intents,
    Counter,
    Directory,
}

impl KeyKind {
    /// The kind of a key of any namespace, or `None` if it is not a cache's.
    pub(crate) fn of(key: &str) -> Option<Self> {
        let (tag, suffix) = key.split_once('{')?.1.split_once('}')?;
        let tag = match tag.strip_prefix('/') {
            Some(scoped) => scoped.split_once(':')?.1,
            None => tag,
        };
        match suffix {
            "" if tag == "c" => Some(Self::Directory),
            _ if !tag.starts_with("c:") && !tag.starts_with(TAG_STEM) => None,
            "" => Some(Self::Entry),
            ":id" => Some(Self::Counter),
            _ => Some(Self::Intents),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_says_whether_it_is_a_caches() {
        let root = Namespace::root("c:x").unwrap();
        for namespace in [root.child("c").child("a:c:}"), root] {
            let keys = Keys::new(&namespace, "Pet");
            let address = keys.element(|out| out.push('1'), |out| out.push_str("1:id"));
            let address = address.unwrap();
            let kinds = Vec::from_iter(address.script_keys().iter().map(|key| KeyKind::of(key)));
            let expected = [KeyKind::Entry, KeyKind::Intents, KeyKind::Intents];
            assert_eq!(kinds, expected.map(Some));
            assert_eq!(KeyKind::of(&address.counter()), Some(KeyKind::Counter));
            assert_eq!(KeyKind::of(&keys.directory.0), Some(KeyKind::Directory));
            for other in [namespace.colocated("m:c") + ":c:1", namespace.tagged("w:3")] {
                assert_eq!(KeyKind::of(&other), None);
            }
        }
    }
}
