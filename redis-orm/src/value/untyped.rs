//! From a value's text to its bytes in an index, for tools that know only the name of the encoding.

use std::time::{Duration, SystemTime};

use super::{Ordered, Values, parse_ulid, words_of};
use crate::base::key::unescape_text;

/// Gives the bytes by which a value sorts, if the text is one.
type Reader = fn(&str) -> Option<Vec<u8>>;

/// The types that have each encoding. The first that can read a text is taken.
const READERS: &[(&str, Reader)] = &[
    ("text", read::<String>),
    ("bytes", read::<String>),
    ("id", read::<String>),
    ("bool", read::<bool>),
    ("int", read::<i128>),
    ("int", read::<u128>),
    ("f32", read::<f32>),
    ("f64", read::<f64>),
    ("duration", read::<Duration>),
    ("time", read::<SystemTime>),
    ("ulid", |text| Some(parse_ulid(text)?.to_bytes().to_vec())),
    #[cfg(feature = "uuid")]
    ("uuid", read::<uuid::Uuid>),
    #[cfg(feature = "rust_decimal")]
    ("decimal", read::<rust_decimal::Decimal>),
    #[cfg(feature = "chrono")]
    ("chrono", read::<chrono::DateTime<chrono::FixedOffset>>),
    #[cfg(feature = "chrono")]
    ("chrono", read::<chrono::NaiveDateTime>),
    #[cfg(feature = "chrono")]
    ("date", read::<chrono::NaiveDate>),
    #[cfg(feature = "jiff")]
    ("time", read::<jiff::Timestamp>),
    #[cfg(feature = "jiff")]
    ("date", read::<jiff::civil::Date>),
    #[cfg(feature = "jiff")]
    ("civil", read::<jiff::civil::DateTime>),
    #[cfg(feature = "time")]
    ("time", read::<time::OffsetDateTime>),
    #[cfg(feature = "time")]
    ("date", read::<time::Date>),
];

fn read<T: Ordered>(text: &str) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    T::decode(text.as_bytes()).ok()?.write_ordered(&mut bytes);
    Some(bytes)
}

/// The indexed value that `text` stands for in a field with this encoding, as an index's description has it.
///
/// For a list the text is an element, for words one word, and for a map a key, perhaps with `=` and a value.
pub(crate) fn indexed_value(encoding: &str, text: &str) -> Option<Vec<u8>> {
    let folded = encoding.strip_suffix(" folded");
    let part = |encoding, text| part(encoding, text, folded.is_some());
    let encoding = folded.unwrap_or(encoding);
    match (encoding.split_once(' '), text.split_once('=')) {
        (Some(("list", element)), _) => part(element, text),
        (Some(("map", of_values)), Some((key, value))) => {
            Some([part("text", key)?, part(of_values, value)?].concat())
        }
        (Some(("map", _)), None) => part("text", text),
        (Some(("words", _)), _) => match &words_of(text)[..] {
            [word] => self::part("text", word, false),
            _ => None,
        },
        _ => part(encoding, text),
    }
}

fn part(encoding: &str, text: &str, ignore_case: bool) -> Option<Vec<u8>> {
    let bytes = match encoding.strip_prefix("ref(") {
        Some(of_id) => {
            let (encodings, texts) = (of_id.strip_suffix(')')?.split(','), text.split(':'));
            if encodings.clone().count() != texts.clone().count() {
                return None;
            }
            let parts = encodings
                .zip(texts)
                .map(|(encoding, text)| part(encoding, &unescape_text(text), false));
            parts.collect::<Option<Vec<_>>>()?.concat()
        }
        None => {
            let mut readers = READERS.iter().filter(|(name, _)| *name == encoding);
            readers.find_map(|(_, read)| read(text))?
        }
    };
    Some(Values::collect(ignore_case, |out| _ = out.part(&bytes)))
}
