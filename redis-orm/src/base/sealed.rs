//! Keeping other crates from implementing a public trait, so that it can grow.

/// The type of a sealed trait's hidden `SEAL` constant. No other crate can name it.
///
/// Unlike a private supertrait, it leaves rustc's message about a missing impl as it is. A trait needs
/// none if a required item already has a type that cannot be named.
#[derive(Debug)]
pub struct Seal;
