//! Stands in for `near.rs` when the `near` feature is off. No `Near` exists then.

use super::{Content, Slot};
use crate::Db;
use crate::cache::schema::Schema;
use crate::conn::Redis;

pub(super) enum Near {}

pub(super) struct Stamp;

impl Near {
    pub(super) fn new(_: &Db, _: &Schema) -> Option<Self> {
        None
    }

    pub(super) fn redis(&self) -> &Redis {
        match *self {}
    }

    pub(super) fn get(&self, _: &Slot) -> Option<Content> {
        match *self {}
    }

    pub(super) fn stamp(&self, _: &Slot) -> Stamp {
        Stamp
    }

    pub(super) fn keep(&self, _: &Slot, _: Stamp, _: &Content, _: &Schema) {}

    pub(super) fn forget(&self, _: &Slot) {}

    pub(super) fn forget_all(&self) {}
}

pub(super) fn forget_keys(_: &Db, _: &[String]) {}
