//! A run's link as it is stored, in the run and in the names of indexes.

use crate::base::key::{escape, unescape_text};
use crate::workflow::types::RunLink;

pub(super) fn write(label: &str, id: &str) -> String {
    format!("{}:{}", escape(label), escape(id))
}

pub(super) fn read(stored: &[u8]) -> Option<RunLink> {
    let (label, id) = str::from_utf8(stored).ok()?.split_once(':')?;
    Some(RunLink {
        label: unescape_text(label),
        id: unescape_text(id),
    })
}
