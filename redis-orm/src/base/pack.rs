//! MessagePack as Redis's Lua reads it, in which a string holds any bytes.

use rmp::encode;

const INFALLIBLE: &str = "writing to a `Vec` cannot fail";

/// A sequence of values, which a script takes with one `cmsgpack.unpack`.
#[derive(Debug, Default, Clone)]
pub(crate) struct Pack(pub(crate) Vec<u8>);

impl Pack {
    pub(crate) fn with_capacity(bytes: usize) -> Self {
        Self(Vec::with_capacity(bytes))
    }

    pub(crate) fn text(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.joined(&[text.as_ref()])
    }

    /// One string made of these pieces.
    pub(crate) fn joined(&mut self, pieces: &[&[u8]]) -> &mut Self {
        let length: usize = pieces.iter().map(|piece| piece.len()).sum();
        encode::write_str_len(&mut self.0, length as u32).expect(INFALLIBLE);
        pieces
            .iter()
            .for_each(|piece| self.0.extend_from_slice(piece));
        self
    }

    /// A number, capped where Lua's doubles stop being exact.
    pub(crate) fn number(&mut self, number: u64) -> &mut Self {
        encode::write_uint(&mut self.0, number.min(1 << 52)).expect(INFALLIBLE);
        self
    }

    pub(crate) fn flag(&mut self, flag: bool) -> &mut Self {
        encode::write_bool(&mut self.0, flag).expect(INFALLIBLE);
        self
    }

    /// Makes the next `length` values a list.
    pub(crate) fn list(&mut self, length: usize) -> &mut Self {
        encode::write_array_len(&mut self.0, length as u32).expect(INFALLIBLE);
        self
    }

    pub(crate) fn texts(
        &mut self,
        texts: impl IntoIterator<Item: AsRef<[u8]>, IntoIter: ExactSizeIterator>,
    ) -> &mut Self {
        let texts = texts.into_iter();
        self.list(texts.len());
        texts.fold(self, Self::text)
    }
}
