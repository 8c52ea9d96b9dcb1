//! Other names for users' types.
//!
//! The impl of a public type may not give a private one as an associated type, but it may mention one in a
//! `where` clause. So generated code binds a user's type there, by [`Marks`], and then names it by [`Alias`].

use std::marker::PhantomData;

/// The type that `Self` has for a purpose.
pub trait Alias<Purpose> {
    /// That type.
    type Type: ?Sized;
}

/// The `T` of a `PhantomData<T>`.
pub trait Marks {
    /// That type.
    type Type: ?Sized;
}

impl<T: ?Sized> Marks for PhantomData<T> {
    type Type = T;
}

/// The purpose of the job that a workflow's `output` names.
#[derive(Debug)]
pub enum OfOutputJob {}

/// The purpose of a `#[job]` function's return type.
#[derive(Debug)]
pub enum OfResult {}

/// The purpose of a `#[job]` function's state.
#[derive(Debug)]
pub enum OfState {}
