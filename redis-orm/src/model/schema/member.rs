//! The members of a shard's sorted set, and ranges of them. `docs/storage/models.md` gives the grammar.
//!
//! An entry is an index's label and a value. A member is an entry followed by the record's id.

use crate::value::SEPARATOR;

/// What the entries of one index start with.
pub(crate) type Label = [u8; 6];
/// The label of the index that has every record, in the order of ids.
pub(crate) const PRIMARY: Label = *b"@order";

/// Follows a label in the entry that asks for a record to be indexed again. Every mark starts with it.
pub(crate) const STALE_MARK: &[u8] = b"?";
/// The same, while the index is being built.
pub(crate) const UNBUILT_MARK: &[u8] = b"??";
/// After a label, it sorts after every value and before every mark.
pub(crate) const PAST_VALUES: &[u8] = b">";
/// After a label, it sorts after every mark.
pub(crate) const PAST_MARKS: &[u8] = b"@";

/// The members from the first bytes up to, but not including, the second.
pub(crate) type Range = (Vec<u8>, Vec<u8>);

/// The members of an index that hold a value or `None`.
pub(crate) fn whole(label: &Label) -> Range {
    (label.to_vec(), [label, PAST_VALUES].concat())
}

/// The members of an index that hold a value.
pub(crate) fn present(label: &Label) -> Range {
    ([&label[..], b"="].concat(), whole(label).1)
}

/// The members of an index that mark a record.
pub(crate) fn marks(label: &Label) -> Range {
    ([label, STALE_MARK].concat(), [label, PAST_MARKS].concat())
}

/// The first bytes after every member that has this entry.
pub(crate) fn past(entry: &[u8]) -> Vec<u8> {
    [&entry[..entry.len() - 1], &[SEPARATOR]].concat()
}

/// The first bytes after this member.
pub(crate) fn successor(member: &[u8]) -> Vec<u8> {
    [member, &[0]].concat()
}

/// The ids that these index members end in, each once.
pub(crate) fn ids_of(members: &[Vec<u8>]) -> Vec<String> {
    let mut ids: Vec<String> = members.iter().map(|member| id_of(member)).collect();
    ids.sort();
    ids.dedup();
    ids
}

/// The id that an index member ends in.
pub(crate) fn id_of(member: &[u8]) -> String {
    let id = member
        .rsplit(|&byte| byte == SEPARATOR)
        .next()
        .unwrap_or_default();
    String::from_utf8_lossy(id).into_owned()
}
