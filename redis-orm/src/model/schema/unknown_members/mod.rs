//! Keeping the members of a JSON field that this program's type does not have.
//!
//! Three texts are compared: what is stored, what this program reads of it, and what it wants to write.
//! A member that is in the first and not in the second is unknown, and is carried into the third.

mod json;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap, VecDeque};

use indexmap::IndexMap;

use self::json::Json;
use crate::value::BadValue;

/// Decodes a JSON field's text as its type and encodes it again, or gives `None` if it does not decode.
pub(crate) type Reread = fn(&[u8]) -> Option<Vec<u8>>;

/// `new` with the unknown members of `stored`, or `None` if there are none to add.
///
/// A member goes when the object that holds it goes. It is an error if that cannot be told, as
/// when an element of a list is changed: that looks the same as another element in its place.
pub(crate) fn keep(stored: &[u8], new: &[u8], reread: Reread) -> Result<Option<Vec<u8>>, BadValue> {
    let would_lose = |what: &str| {
        BadValue::new(format_args!(
            "its stored JSON has {what}, and this change would lose it; add that to the type, \
             or use `replace` to drop it"
        ))
    };
    let read =
        reread(stored).ok_or_else(|| would_lose("something that this program cannot read"))?;
    let (stored, read) = (Json::parse(stored)?, Json::parse(&read)?);
    if stored.hash() == read.hash() {
        return Ok(None);
    }
    // A member that serde reads under another name, as with `alias`, is missing but not unknown.
    // Adding it to what was read changes the meaning.
    let meaning = |text: &[u8]| Some(Json::parse(&reread(text)?).ok()?.hash());
    let as_read = meaning(&read.to_text());
    let are_unknown = |names: &BTreeSet<&str>| {
        let mut restored = read.clone();
        _ = carry(&stored, &read, &mut restored, names);
        meaning(&restored.to_text()) == as_read
    };
    let mut names = missing_names(&stored, &read, false);
    if !are_unknown(&names) {
        names.retain(|&name| are_unknown(&[name].into()));
    }

    let wanted = Json::parse(new)?;
    let mut merged = wanted.clone();
    let carried = carry(&stored, &read, &mut merged, &names);
    omit_defaults(&stored, &read, &mut merged, &names);
    let text = merged.to_text();
    match names.first() {
        _ if carried.is_ok() && meaning(&text) == meaning(new) => {
            Ok((merged.hash() != wanted.hash()).then_some(text))
        }
        Some(name) => Err(would_lose(&format!(
            "a member `{name}` that this program does not know"
        ))),
        None => Ok(None),
    }
}

/// The names of the members that `stored` has more of, at some path, than `read` has.
fn missing_names<'s>(stored: &'s Json<'_>, read: &Json<'_>, but_empty: bool) -> BTreeSet<&'s str> {
    let (mut left, mut missing) = (HashMap::<u64, isize>::new(), BTreeSet::new());
    read.each_member(0, &mut |path, _, _| {
        *left.entry(path).or_default() += 1;
        true
    });
    stored.each_member(0, &mut |path, name, value| {
        let left = left.get_mut(&path).map(|left| {
            *left -= 1;
            *left
        });
        if left.is_none_or(|left| left < 0) && !(but_empty && value.is_empty()) {
            missing.insert(name);
        }
        // What is inside an unknown member goes with it.
        left.is_some()
    });
    missing
}

/// Each stored element with the one that it was read as. A set is read in another order, so elements
/// are paired by their scalars, and those that are left over by their order.
fn pair_up<'j, 'a>(
    stored: &'j [Json<'a>],
    read: &'j [Json<'a>],
) -> Vec<(&'j Json<'a>, Option<&'j Json<'a>>)> {
    let mut unpaired = VecDeque::from_iter(read);
    let mut pairs = Vec::from_iter(stored.iter().map(|stored| {
        let at = unpaired.iter().position(|read| stored.agrees_with(read));
        (stored, at.and_then(|at| unpaired.remove(at)))
    }));
    for (_, read) in pairs.iter_mut().filter(|(_, read)| read.is_none()) {
        *read = unpaired.pop_front();
    }
    pairs
}

/// It cannot be told where an unknown member belongs.
struct Ambiguous;

/// Copies into `new` the members of `stored` that `read` lacks and that have one of these `names`.
/// A scalar that the program leaves as it read it stays as it is stored, since it may stand for
/// something that the program lacks, as a variant under `#[serde(other)]` does.
fn carry<'a>(
    stored: &Json<'a>,
    read: &Json<'a>,
    new: &mut Json<'a>,
    names: &BTreeSet<&str>,
) -> Result<(), Ambiguous> {
    match (stored, read, new) {
        (Json::Object(stored), Json::Object(read), Json::Object(new)) => {
            // Other members in place of the old ones are another variant of an enum.
            let differs = |one: &IndexMap<String, _>, other: &IndexMap<String, _>| {
                one.keys().any(|name| !other.contains_key(name))
            };
            if differs(read, new) && differs(new, read) && has_unknown(stored, read, names) {
                return Err(Ambiguous);
            }
            for (name, value) in stored {
                match (read.get(name), new.get_mut(name)) {
                    (Some(read), Some(new)) => carry(value, read, new, names)?,
                    (None, None) if names.contains(&**name) => {
                        _ = new.insert(name.clone(), value.clone())
                    }
                    _ => {}
                }
            }
            Ok(())
        }
        (Json::List(stored), Json::List(read), Json::List(new)) => {
            carry_in_list(stored, read, new, names)
        }
        (stored, Json::Scalar(read), new) => {
            if matches!(new, Json::Scalar(new) if new.get() == read.get()) {
                *new = stored.clone();
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

fn has_unknown(
    stored: &IndexMap<String, Json<'_>>,
    read: &IndexMap<String, Json<'_>>,
    names: &BTreeSet<&str>,
) -> bool {
    stored
        .keys()
        .any(|name| names.contains(&**name) && !read.contains_key(name))
}

/// Beside an unknown member, leaves out those that were not stored and still have their defaults. The
/// unknown one may be the new name of such a member, and serde refuses an object that has both.
fn omit_defaults(stored: &Json<'_>, read: &Json<'_>, new: &mut Json<'_>, names: &BTreeSet<&str>) {
    let (Json::Object(stored), Json::Object(read), Json::Object(new)) = (stored, read, new) else {
        return;
    };
    let omits = has_unknown(stored, read, names);
    new.retain(|name, new| match (stored.get(name), read.get(name)) {
        (Some(stored), Some(read)) => {
            omit_defaults(stored, read, new, names);
            true
        }
        (None, Some(default)) => !omits || default.to_text() != new.to_text(),
        (_, None) => true,
    });
}

/// An element that is unchanged keeps its unknown members, wherever it has moved.
fn carry_in_list<'a>(
    stored: &[Json<'a>],
    read: &[Json<'a>],
    new: &mut [Json<'a>],
    names: &BTreeSet<&str>,
) -> Result<(), Ambiguous> {
    let mut unmatched = HashMap::<u64, VecDeque<&mut Json<'a>>>::new();
    for element in new {
        unmatched
            .entry(element.hash())
            .or_default()
            .push_back(element);
    }
    let mut loses_members = false;
    for (stored, read) in pair_up(stored, read) {
        let same =
            read.and_then(|read| Some((read, unmatched.get_mut(&read.hash())?.pop_front()?)));
        match (same, read) {
            (Some((read, new)), _) => {
                carry(stored, read, new, names)?;
                omit_defaults(stored, read, new, names);
            }
            (None, read) => {
                let nothing = Json::List(Vec::new());
                let missing = missing_names(stored, read.unwrap_or(&nothing), true);
                loses_members |= !missing.is_disjoint(names);
            }
        }
    }
    // If every new element is accounted for, the others were removed.
    match loses_members && unmatched.values().any(|left| !left.is_empty()) {
        true => Err(Ambiguous),
        false => Ok(()),
    }
}
