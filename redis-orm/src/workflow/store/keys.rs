//! The names of one scope's keys and channels.

use crate::base::key::{Namespace, glob};

/// A scope has a catalogue under its own tag. Its runs are under the tags of the root's partitions, so
/// that a script can tell the scopes around it of its work.
#[derive(Debug, Clone)]
pub(super) struct Keys {
    /// The prefix and the opening brace, as in `orm:{`.
    head: String,
    /// Empty at the root, and otherwise as in `/acme/eu`.
    pub(super) path: String,
    pub(super) catalogue: String,
}

fn tag(head: &str, path: &str, name: &str) -> String {
    let separator = if path.is_empty() { "" } else { ":" };
    format!("{head}{path}{separator}{name}}}")
}

impl Keys {
    pub(super) fn of(namespace: &Namespace) -> Self {
        let tag = namespace.open_tag("");
        let (head, path) = tag.split_at(tag.find('{').expect("a tag has a brace") + 1);
        Self::new(head, path.trim_end_matches(':'))
    }

    fn new(head: &str, path: &str) -> Self {
        Self {
            head: head.to_owned(),
            path: path.to_owned(),
            catalogue: tag(head, path, "w"),
        }
    }

    /// The keys of the scope with this path from the root.
    pub(super) fn at(&self, path: &str) -> Self {
        Self::new(&self.head, path)
    }

    pub(super) fn is_scope(&self) -> bool {
        !self.path.is_empty()
    }

    pub(super) fn root_catalogue(&self) -> String {
        self.at("").catalogue
    }

    /// The catalogues from the root's to this scope's.
    pub(super) fn catalogues(&self) -> Vec<String> {
        let ends = self
            .path
            .match_indices('/')
            .map(|(at, _)| at)
            .chain([self.path.len()]);
        ends.map(|end| self.at(&self.path[..end]).catalogue)
            .collect()
    }

    /// The key of the scope's hash in a partition, which also starts its other keys there.
    pub(super) fn stem(&self, partition: u8) -> String {
        [
            &self.head,
            "w:",
            itoa::Buffer::new().format(partition),
            "}",
            &self.path,
        ]
        .concat()
    }

    /// A key of this scope with a slot of its own.
    pub(super) fn tagged(&self, name: &str) -> String {
        tag(&self.head, &self.path, name)
    }

    pub(super) fn channel(&self, name: &str) -> String {
        format!("{}w}}{}:{name}", self.head, self.path)
    }

    /// Matches the catalogues of the scopes inside this one, and perhaps other keys.
    pub(super) fn nested_pattern(&self) -> String {
        glob(&[&*self.head, &self.path].concat()) + "/*:w}"
    }

    /// The path of the scope whose catalogue is `key`.
    pub(super) fn path_of<'a>(&self, key: &'a str) -> Option<&'a str> {
        let path = key.strip_prefix(&self.head)?.strip_suffix(":w}")?;
        (!path.contains([':', '}'])).then_some(path)
    }
}
