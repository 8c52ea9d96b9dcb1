//! Where keys live, and how users' text is kept from meaning anything in them.
//!
//! Every key is `prefix:{tag}…`. The tag decides the cluster slot, and starts with the scope's
//! path when there is a scope.

use std::sync::Arc;

use percent_encoding::{percent_decode_str, percent_encode_byte};

use crate::{Error, Result};

/// Appends `text` with `%`, the separators, control characters and invalid UTF-8 percent-encoded.
pub(crate) fn escape_into(out: &mut String, text: impl AsRef<[u8]>) {
    let encode =
        |out: &mut String, bytes: &[u8]| out.extend(bytes.iter().copied().map(percent_encode_byte));
    let special = |c: char| matches!(c, '%' | ':' | '/' | '{' | '}') || c.is_control();
    for chunk in text.as_ref().utf8_chunks() {
        let mut copied = 0;
        for (at, found) in chunk.valid().match_indices(special) {
            out.push_str(&chunk.valid()[copied..at]);
            encode(out, found.as_bytes());
            copied = at + found.len();
        }
        out.push_str(&chunk.valid()[copied..]);
        encode(out, chunk.invalid());
    }
}

/// `text`, escaped as by [`escape_into`].
pub(crate) fn escape(text: impl AsRef<[u8]>) -> String {
    let mut out = String::new();
    escape_into(&mut out, text);
    out
}

/// The bytes that [`escape_into`] was given.
pub(crate) fn unescape(text: &str) -> Vec<u8> {
    percent_decode_str(text).collect()
}

/// The text that [`escape_into`] was given.
pub(crate) fn unescape_text(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// A `SCAN` pattern that matches `text` and nothing else.
pub(crate) fn glob(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if matches!(c, '*' | '?' | '[' | ']' | '\\') {
            out.push('\\');
        }
        out.push(c);
    }
    out
}

/// A prefix and the scopes under it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Namespace {
    /// `shop:{` at the root, `shop:{/acme/eu` in a scope.
    head: Arc<str>,
}

impl Namespace {
    pub(crate) fn root(prefix: &str) -> Result<Self> {
        if prefix.is_empty() || prefix.contains(['{', '}']) {
            return Err(Error::config(format!(
                "the prefix {prefix:?} cannot be used: it must not be empty or hold `{{` or `}}`"
            )));
        }
        Ok(Self {
            head: format!("{prefix}:{{").into(),
        })
    }

    pub(crate) fn child(&self, name: &str) -> Self {
        Self {
            head: format!("{}/{}", self.head, escape(name)).into(),
        }
    }

    pub(crate) fn prefix(&self) -> &str {
        self.head.split(":{").next().unwrap_or_default()
    }

    pub(crate) fn scopes(&self) -> Vec<String> {
        let path = &self.head[self.prefix().len()..];
        path.split('/').skip(1).map(unescape_text).collect()
    }

    /// The namespace of the same prefix, outside every scope.
    pub(crate) fn outermost(&self) -> Self {
        let head = self.head.split_inclusive('{').next().unwrap_or_default();
        Self { head: head.into() }
    }

    pub(crate) fn is_scope(&self) -> bool {
        !self.head.ends_with('{')
    }

    /// The start of every key whose tag starts with `name`: `shop:{c:Product:`, or
    /// `shop:{/acme:c:Product:`. The tag is left open.
    pub(crate) fn open_tag(&self, name: &str) -> String {
        let separator = if self.is_scope() { ":" } else { "" };
        [&self.head, separator, name].concat()
    }

    /// A stem with a slot of its own: `shop:{c}`, or `shop:{/acme:c}`.
    pub(crate) fn tagged(&self, name: &str) -> String {
        self.open_tag(name) + "}"
    }

    /// A stem that shares its scope's slot: `shop:{/acme}:m:User`, or `shop:{m:User}` at the root.
    pub(crate) fn colocated(&self, name: &str) -> String {
        if self.is_scope() {
            [&self.head, "}:", name].concat()
        } else {
            self.tagged(name)
        }
    }

    /// Matches every key here, nested scopes included.
    pub(crate) fn contents_pattern(&self) -> String {
        glob(&self.head) + if self.is_scope() { "[}:/]*" } else { "*" }
    }

    /// Matches every key of the scopes nested here.
    pub(crate) fn children_pattern(&self) -> String {
        glob(&self.head) + "/*"
    }

    /// The scope, directly under this one, that holds `key`.
    pub(crate) fn child_holding(&self, key: &str) -> Option<String> {
        let path = key.strip_prefix(&*self.head)?.strip_prefix('/')?;
        path.split(['/', ':', '}']).next().map(unescape_text)
    }
}

/// The number that decides which shard or partition has what is named by `text`. Stored data depends on it.
pub(crate) fn spread(text: &str) -> u64 {
    let [a, b, c, d, ..] = sha1_smol::Sha1::from(text).digest().bytes();
    u32::from_be_bytes([a, b, c, d]).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaped_bytes_come_back_whole_and_hold_no_separator() {
        let mut rng = fastrand::Rng::with_seed(7);
        let alphabet = "%:/{}\n\0\u{1b}\u{9b} aé王2F".as_bytes();
        for _ in 0..2000 {
            let bytes: Vec<u8> = (0..rng.usize(..12))
                .map(|_| alphabet[rng.usize(..alphabet.len())])
                .collect();
            let escaped = escape(&bytes);
            assert!(!escaped.contains([':', '/', '{', '}']) && !escaped.contains(char::is_control));
            assert_eq!(unescape(&escaped), bytes);
        }
    }

    #[test]
    fn a_scope_leads_the_tag() {
        let root = Namespace::root("shop").unwrap();
        let scope = root.child("a/b").child("é");
        assert_eq!(root.tagged("w:3"), "shop:{w:3}");
        assert_eq!(root.colocated("m:User"), "shop:{m:User}");
        assert_eq!(scope.tagged("w:3"), "shop:{/a%2Fb/é:w:3}");
        assert_eq!(scope.colocated("m:User"), "shop:{/a%2Fb/é}:m:User");
        assert_eq!(
            root.child_holding(&scope.tagged("w:3")).as_deref(),
            Some("a/b")
        );
        assert_eq!(root.child_holding(&root.tagged("w:3")), None);
    }
}
