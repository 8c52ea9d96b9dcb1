//! Lists and maps: stored as JSON that holds their elements' text, and indexed by element.

use std::collections::{BTreeMap, HashMap};
use std::hash::BuildHasher;

use super::{Arg, BadValue, Field, Indexed, Ordered, Shape, Values};

/// A type that a `Vec` field can list. Its text must be UTF-8. Implement it, with no items, to list a
/// type of your own.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an element of a list field",
    note = "store the whole list with `#[field(json)]`"
)]
pub trait Element: Ordered {}

/// A list or a map that can be asked whether it `contains` an `A`: for a list an element, for a
/// map a `(key, value)` pair.
#[diagnostic::on_unimplemented(
    message = "a `{Self}` field cannot contain a `{A}`",
    label = "`contains` takes an element of a list, or a `(key, value)` pair of a map"
)]
pub trait Collection<A> {
    #[doc(hidden)]
    fn write_item(item: A, out: &mut Values<'_>);
}

#[diagnostic::do_not_recommend]
impl<A, C: Collection<A>> Collection<A> for Option<C> {
    fn write_item(item: A, out: &mut Values<'_>) {
        C::write_item(item, out);
    }
}

fn text_of(value: &impl Field) -> Result<String, BadValue> {
    let mut text = Vec::new();
    value.encode(&mut text)?;
    String::from_utf8(text).map_err(|_| BadValue::new("an element's text is not UTF-8"))
}

impl<T: Element> Field for Vec<T> {
    fn encode(&self, out: &mut Vec<u8>) -> Result<(), BadValue> {
        let texts: Vec<String> = self.iter().map(text_of).collect::<Result<_, _>>()?;
        serde_json::to_writer(out, &texts).map_err(BadValue::new)
    }

    fn decode(text: &[u8]) -> Result<Self, BadValue> {
        let texts: Vec<String> = serde_json::from_slice(text).map_err(BadValue::new)?;
        texts
            .iter()
            .map(|text| T::decode(text.as_bytes()))
            .collect()
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element> Indexed for Vec<T> {
    const SHAPE: Shape = Shape::of::<T>(Some("list"));

    fn write_values(&self, out: &mut Values<'_>) {
        for element in self {
            out.start().part(element);
        }
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element, A: Arg<T>> Collection<A> for Vec<T> {
    fn write_item(item: A, out: &mut Values<'_>) {
        out.start().part(&item.into_value());
    }
}

macro_rules! maps {
    ($($map:ty $(, $hasher:ident)?;)*) => {$(
        impl<V: Field $(, $hasher: BuildHasher + Default)?> Field for $map {
            fn encode(&self, out: &mut Vec<u8>) -> Result<(), BadValue> {
                // Sorted, so that equal maps have equal text.
                let texts: BTreeMap<&String, String> = self
                    .iter()
                    .map(|(key, value)| Ok((key, text_of(value)?)))
                    .collect::<Result<_, BadValue>>()?;
                serde_json::to_writer(out, &texts).map_err(BadValue::new)
            }

            fn decode(text: &[u8]) -> Result<Self, BadValue> {
                let texts: BTreeMap<String, String> =
                    serde_json::from_slice(text).map_err(BadValue::new)?;
                texts
                    .into_iter()
                    .map(|(key, text)| Ok((key, V::decode(text.as_bytes())?)))
                    .collect()
            }
        }

        #[diagnostic::do_not_recommend]
        impl<V: Ordered $(, $hasher: BuildHasher + Default)?> Indexed for $map {
            const SHAPE: Shape = Shape::of::<V>(Some("map"));

            fn write_values(&self, out: &mut Values<'_>) {
                for (key, value) in self {
                    out.start().part(key).part(value);
                }
            }
        }

        #[diagnostic::do_not_recommend]
        impl<K: AsRef<str>, V: Ordered, A: Arg<V> $(, $hasher)?> Collection<(K, A)> for $map {
            fn write_item((key, value): (K, A), out: &mut Values<'_>) {
                out.start().text_part(key.as_ref()).part(&value.into_value());
            }
        }
    )*};
}
maps! {
    BTreeMap<String, V>;
    HashMap<String, V, S>, S;
}
