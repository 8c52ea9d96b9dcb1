//! The bytes of a value in an index, which sort as the values do.

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

use super::{Field, Stored};

/// Ends each part of an indexed value. It sorts before every byte of a part.
pub(crate) const END: u8 = 0;
/// Never occurs in an indexed value, so it can stand between values.
pub(crate) const SEPARATOR: u8 = 1;
/// Stands before a byte that would be mistaken for one of these three.
const ESCAPE: u8 = 2;
/// Starts a part that is not `None`.
const PRESENT: u8 = b'=';
/// The most bytes of a part that an index holds. A longer part has these and then a digest of all
/// its bytes, so equality stays exact and order goes by the start.
pub(crate) const INDEXED_PREFIX: usize = 8 << 10;

/// A [`Field`] that can be indexed: filtered on, sorted by and kept unique.
///
/// ```
/// # use redis_orm::{BadValue, Field};
/// # struct Point(i32, i32);
/// # impl Field for Point {
/// #     fn encode(&self, _: &mut Vec<u8>) -> Result<(), BadValue> { Ok(()) }
/// #     fn decode(_: &[u8]) -> Result<Self, BadValue> { Ok(Point(0, 0)) }
/// # }
/// use redis_orm::Ordered;
///
/// impl Ordered for Point {
///     const ENCODING: &'static str = "point";
///
///     // No integer's bytes are a prefix of another's, so they can be joined.
///     fn write_ordered(&self, out: &mut Vec<u8>) {
///         self.0.write_ordered(out);
///         self.1.write_ordered(out);
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be indexed",
    label = "has no order that an index can keep"
)]
pub trait Ordered: Field {
    /// Names the form of the bytes. It is part of an index's identity: change it with the
    /// bytes, and `migrate` builds a new index.
    const ENCODING: &'static str;

    /// An enum's variants in declaration order. The index holds their names, and queries put
    /// them in this order.
    #[doc(hidden)]
    const VARIANTS: &'static [&'static str] = &[];

    /// Appends bytes that are equal for equal values, and otherwise compare as the values do.
    fn write_ordered(&self, out: &mut Vec<u8>);
}

/// The type of an indexed field: an [`Ordered`] value, a list or a map of them, or an `Option`
/// of any of these.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored and indexed",
    label = "this field is indexed",
    note = "store a struct, or any other serde type, with `#[field(json)]`; for borrowed text, use a `String`",
    note = "derive `Field` for a plain enum or a newtype of one value; for a set, use a `Vec`, which `contains` can search",
    note = "a type that implements `Field` but not `Ordered` can be stored unindexed, with `exclude = [...]`"
)]
pub trait Indexed: Stored {
    #[doc(hidden)]
    const SHAPE: Shape;

    #[doc(hidden)]
    fn write_values(&self, out: &mut Values<'_>);
}

/// An [`Indexed`] type with one index entry a record, so that it can be compared and sorted by.
#[diagnostic::on_unimplemented(
    message = "a `{Self}` field cannot be compared, sorted by or kept unique",
    label = "needs a single indexed value",
    note = "lists and maps are indexed by element: filter them with `contains`"
)]
pub trait Scalar: Indexed {}

#[diagnostic::do_not_recommend]
impl<T: Ordered> Scalar for T {}
#[diagnostic::do_not_recommend]
impl<T: Ordered> Scalar for Option<T> {}

#[diagnostic::do_not_recommend]
impl<T: Ordered> Indexed for T {
    const SHAPE: Shape = Shape::of::<T>(None);

    fn write_values(&self, out: &mut Values<'_>) {
        out.start().part(self);
    }
}

#[diagnostic::do_not_recommend]
impl<T: Indexed + Field> Indexed for Option<T> {
    const SHAPE: Shape = Shape {
        optional: true,
        ..T::SHAPE
    };

    fn write_values(&self, out: &mut Values<'_>) {
        match self {
            Some(value) => value.write_values(out),
            None => out.start().none(),
        }
    }
}

/// What a type's index entries look like.
#[derive(Debug, Clone, Copy)]
pub struct Shape {
    pub(crate) encoding: &'static str,
    pub(crate) variants: &'static [&'static str],
    /// `list`, `map` or `words`, for a type with an entry for each element.
    pub(crate) collection: Option<&'static str>,
    pub(crate) optional: bool,
}

impl Shape {
    pub(crate) const WORDS: Self = Self::of::<String>(Some("words"));
    /// For an enum, the entries of `None` and of each variant under `label`, in the order that they sort in.
    pub(crate) fn variant_entries(self, label: &[u8]) -> Vec<Vec<u8>> {
        let none = (!self.variants.is_empty()).then(|| vec![END]);
        let names = self
            .variants
            .iter()
            .map(|name| Values::collect(false, |out| _ = out.text_part(name)));
        none.into_iter()
            .chain(names)
            .map(|value| [label, &value].concat())
            .collect()
    }

    pub(super) const fn of<T: Ordered>(collection: Option<&'static str>) -> Self {
        Self {
            encoding: T::ENCODING,
            variants: T::VARIANTS,
            optional: false,
            collection,
        }
    }
}

/// Writes indexed values, each after a label. A value is one or more parts, and no value is a
/// prefix of another of its type, so what follows it never disturbs the order.
#[derive(Debug)]
pub struct Values<'a> {
    out: &'a mut Vec<u8>,
    label: &'a [u8],
    ignore_case: bool,
}

impl<'a> Values<'a> {
    pub(crate) fn new(out: &'a mut Vec<u8>, label: &'a [u8], ignore_case: bool) -> Self {
        Self {
            out,
            label,
            ignore_case,
        }
    }

    /// The bytes that `write` gives, with no label.
    pub(crate) fn collect(ignore_case: bool, write: impl FnOnce(&mut Values<'_>)) -> Vec<u8> {
        let mut out = Vec::new();
        write(&mut Values::new(&mut out, b"", ignore_case));
        out
    }

    pub(crate) fn start(&mut self) -> &mut Self {
        self.out.extend_from_slice(self.label);
        self
    }

    pub(crate) fn none(&mut self) {
        self.out.push(END);
    }

    pub(crate) fn part(&mut self, value: &impl Ordered) -> &mut Self {
        self.raw_part(|out| value.write_ordered(out))
    }

    pub(crate) fn text_part(&mut self, text: &str) -> &mut Self {
        self.raw_part(|out| out.extend_from_slice(text.as_bytes()))
    }

    fn raw_part(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> &mut Self {
        self.out.push(PRESENT);
        let from = self.out.len();
        write(self.out);
        self.end_part(from);
        self
    }

    /// Folds, escapes, shortens and ends the part that starts at `from`.
    fn end_part(&mut self, from: usize) {
        if self.ignore_case {
            let folded = fold_case(&String::from_utf8_lossy(&self.out[from..]));
            self.out.truncate(from);
            self.out.extend_from_slice(folded.as_bytes());
        }
        if self.out[from..].iter().any(|&byte| byte <= ESCAPE) {
            for byte in self.out.split_off(from) {
                match byte {
                    ..=ESCAPE => self.out.extend([ESCAPE, byte + ESCAPE + 1]),
                    _ => self.out.push(byte),
                }
            }
        }
        if self.out.len() - from > INDEXED_PREFIX {
            let digest = URL_SAFE_NO_PAD.encode(Sha256::digest(&self.out[from..]));
            self.out.truncate(from + INDEXED_PREFIX);
            self.out.extend_from_slice(digest.as_bytes());
        }
        self.out.push(END);
    }
}

/// The bytes of the part that `indexed` starts with. `None` has none.
pub(super) fn unescape(indexed: &[u8]) -> impl Iterator<Item = u8> {
    let mut bytes = indexed.strip_prefix(&[PRESENT]).unwrap_or_default().iter();
    std::iter::from_fn(move || match *bytes.next()? {
        END => None,
        ESCAPE => Some(bytes.next()?.wrapping_sub(ESCAPE + 1)),
        byte => Some(byte),
    })
}

/// Joins the texts that Unicode's full case folding joins, each character by itself, so that a prefix
/// folds to a prefix. The way through upper case joins `ß` with `ss`, and both lower-case sigmas.
pub(super) fn fold_case(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    for lower in text.chars().flat_map(char::to_lowercase) {
        match lower {
            // Its capital is `I`, yet it is another letter than `i`.
            'ı' => folded.push(lower),
            _ => folded.extend(lower.to_uppercase().flat_map(char::to_lowercase)),
        }
    }
    folded
}
