//! Values that are written once, in Rust, and that scripts see as locals.

use std::fmt;

/// A name in Lua, and its value.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Constant {
    name: &'static str,
    value: Value,
}

#[derive(Debug, Clone, Copy)]
enum Value {
    Bytes(&'static [u8]),
    Number(u64),
}

impl Constant {
    pub(crate) const fn text(name: &'static str, text: &'static str) -> Self {
        Self::bytes(name, text.as_bytes())
    }

    pub(crate) const fn bytes(name: &'static str, bytes: &'static [u8]) -> Self {
        let value = Value::Bytes(bytes);
        Self { name, value }
    }

    pub(crate) const fn number(name: &'static str, number: u64) -> Self {
        let value = Value::Number(number);
        Self { name, value }
    }
}

impl fmt::Display for Constant {
    /// Its declaration in Lua.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "local {} = ", self.name)?;
        match self.value {
            Value::Number(number) => write!(f, "{number}"),
            Value::Bytes(bytes) => {
                f.write_str("'")?;
                for &byte in bytes {
                    match byte {
                        b' '..=b'~' if byte != b'\'' && byte != b'\\' => {
                            write!(f, "{}", char::from(byte))?
                        }
                        _ => write!(f, "\\{byte:03}")?,
                    }
                }
                f.write_str("'")
            }
        }
    }
}

/// Declares an enum whose variants cross to Lua as text. Each has a name in Rust, a name in Lua and its text.
///
/// ```text
/// codes! {
///     pub(crate) enum Verdict {
///         Exists as EXISTS = "exists",
///     }
/// }
/// ```
///
/// The enum gets `code()`, `from_code(text)`, and `CONSTANTS` to give to a script.
macro_rules! codes {
    (
        $(#[$attribute:meta])*
        $visibility:vis enum $name:ident {
            $($(#[$variant_attribute:meta])* $variant:ident as $lua_name:ident = $code:literal,)+
        }
    ) => {
        $(#[$attribute])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        $visibility enum $name {
            $($(#[$variant_attribute])* $variant,)+
        }

        #[allow(dead_code, reason = "most enums cross in one direction only")]
        impl $name {
            pub(crate) const CONSTANTS: &[$crate::base::lua::Constant] =
                &[$($crate::base::lua::Constant::text(stringify!($lua_name), $code)),+];

            pub(crate) const fn code(self) -> &'static str {
                match self {
                    $(Self::$variant => $code,)+
                }
            }

            pub(crate) fn from_code(code: impl AsRef<[u8]>) -> Option<Self> {
                [$(Self::$variant),+].into_iter().find(|known| known.code().as_bytes() == code.as_ref())
            }
        }
    };
}
pub(crate) use codes;
