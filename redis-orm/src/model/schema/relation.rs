//! References that the tables keep true: `#[field(on_delete = …)]`.

use crate::base::lua::codes;

/// A model that `on_delete` can refer to. [`#[model]`](macro@crate::model) implements it unless the model has
/// a `ttl` or `shards`.
#[diagnostic::on_unimplemented(
    message = "`on_delete` cannot refer to `{Self}`, which has a `ttl` or `shards`",
    label = "such a record could go without its referrers being asked",
    note = "remove that option from `{Self}`, or remove `on_delete` and allow for a `Ref` whose record is gone"
)]
pub trait Referable {
    #[doc(hidden)]
    const __NAME: &'static str;
}

/// The type of a field that refers to one record of `M`.
#[diagnostic::on_unimplemented(
    message = "`on_delete` needs a `Ref`, and this field is a `{Self}`",
    label = "not a reference",
    note = "declare the field as `Ref<Target>` or `Option<Ref<Target>>`"
)]
pub trait Reference {
    /// The model that it refers to.
    type Target;
}

codes! {
    /// What deleting a record does to those that refer to it.
    pub(crate) enum Rule {
        Restrict as RESTRICT = "restrict",
        Cascade as CASCADE = "cascade",
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Relation {
    /// The name of the table that is referred to.
    pub(crate) target: &'static str,
    pub(crate) rule: Rule,
}
