//! A run's links as they are stored, in the run and in the names of indexes.

use crate::base::key::{escape, unescape_text};
use crate::workflow::types::RunLink;

pub(super) fn write(link: &RunLink) -> String {
    format!("{}:{}", escape(&link.label), escape(&link.id))
}

pub(super) fn write_all(links: &[RunLink]) -> String {
    links.iter().map(write).collect::<Vec<_>>().join("/")
}

pub(super) fn read_all(stored: &[u8]) -> Vec<RunLink> {
    let read = |link: &str| {
        let (label, id) = link.split_once(':')?;
        Some(RunLink {
            label: unescape_text(label),
            id: unescape_text(id),
        })
    };
    str::from_utf8(stored)
        .unwrap_or_default()
        .split('/')
        .filter_map(read)
        .collect()
}
