//! Generated code needs no import, and minds no name of the user's.
#![deny(warnings, missing_docs)]

/// Shadows what generated code might take for granted.
#[no_implicit_prelude]
pub mod shadowed {
    use ::redis_orm as orm;

    /// Not the standard one.
    pub struct Result;
    /// Not the standard one.
    pub struct Option;
    /// Not the standard one.
    pub struct Ok;
    /// Not the library's.
    pub struct Column;

    /// Types are judged by what they are, not by how they are spelt.
    pub type Maybe = ::core::option::Option<::std::string::String>;

    /// A plain enum.
    #[derive(orm::Field)]
    #[field(crate = orm)]
    pub enum Kind {
        /// The only one.
        Only,
    }

    /// A model.
    #[orm::model(crate = orm, unique = ["type", ("name", "schema")])]
    pub struct Odd {
        /// A raw identifier.
        pub r#type: Kind,
        /// An alias.
        pub name: Maybe,
        /// Named like the library's own things.
        pub schema: u8,
        /// Refers to its own model.
        pub parent: ::core::option::Option<orm::Ref<Self>>,
        /// Not compiled.
        #[cfg(any())]
        pub absent: NoSuchType,
    }
}

macro_rules! declare {
    ($name:ident, $field:ident: $type:ty, $unique:expr) => {
        #[redis_orm::model(unique = $unique)]
        struct $name {
            $field: $type,
        }
    };
}
declare!(Declared, code: u8, "code");

fn main() {
    assert_eq!(shadowed::Odd::TYPE.name(), "type");
    let _ = shadowed::Odd::NAME.is_none().and(shadowed::Odd::SCHEMA.eq(1));
    let _ = Declared::CODE.eq(1);
}
