//! `#[job(…)]` and `#[workflow(…)]`.

use darling::FromMeta;
use darling::ast::NestedMeta;
use darling::util::{Flag, SpannedValue};
use syn::{Attribute, Expr, Lit, LitStr};

use super::limit::Limit;
use super::statement::{Action, Statement};
use crate::common::{CratePath, Errors, Millis, Positive};

const LONGEST_NAME: usize = 100;

#[derive(Default, FromMeta)]
pub(super) struct WorkflowOptions {
    pub(super) name: Option<Name>,
    pub(super) version: Option<u32>,
    pub(super) ttl: Option<Positive>,
    pub(super) failed_ttl: Option<Positive>,
    pub(super) cron: Option<LitStr>,
    pub(super) zone: Option<LitStr>,
    pub(super) every: Option<SpannedValue<Positive>>,
    pub(super) overlap: Flag,
    #[darling(rename = "crate", default)]
    pub(super) krate: CratePath,
}

#[derive(Default, Clone, FromMeta)]
pub(super) struct JobOptions {
    pub(super) queue: Option<Name>,
    pub(super) delay: Option<Millis>,
    pub(super) retries: Option<u32>,
    pub(super) backoff: Option<Backoff>,
    pub(super) timeout: Option<Positive>,
    pub(super) allow_failure: Option<bool>,
    pub(super) limit: Option<Limit>,
}

impl JobOptions {
    pub(super) fn or(self, defaults: &Self) -> Self {
        Self {
            queue: self.queue.or_else(|| defaults.queue.clone()),
            delay: self.delay.or(defaults.delay),
            retries: self.retries.or(defaults.retries),
            backoff: self.backoff.or(defaults.backoff),
            timeout: self.timeout.or(defaults.timeout),
            allow_failure: self.allow_failure.or(defaults.allow_failure),
            limit: self.limit.or_else(|| defaults.limit.clone()),
        }
    }

    /// Those of a header's options that hold for a statement. One that runs no job of the user's has no
    /// delay, time-out or limit from it.
    pub(super) fn inherited_by(&self, action: &Action) -> Self {
        match action {
            Action::Run => self.clone(),
            _ => Self {
                delay: None,
                timeout: None,
                limit: None,
                allow_failure: self.allow_failure.filter(|_| !action.is_passive()),
                ..self.clone()
            },
        }
    }

    /// Reports and drops those of a statement's own options that mean nothing for it.
    pub(super) fn fit_for(mut self, statement: &Statement, errors: &mut Errors) -> Self {
        let (limit, timeout) = match statement.action {
            Action::Run => return self,
            Action::Start => ("put it on the child's jobs", "put it on the child's jobs"),
            Action::Wait { .. } => ("leave it out", "end the statement with `timeout \"3d\"`"),
            Action::Sleep => ("leave it out", "leave it out"),
        };
        let may_fail = self
            .allow_failure
            .take_if(|_| statement.action.is_passive());
        for (option, is_set, fix) in [
            ("limit", self.limit.take().is_some(), limit),
            ("timeout", self.timeout.take().is_some(), timeout),
            ("allow_failure", may_fail.is_some(), "leave it out"),
        ] {
            if is_set {
                errors.at(
                    &statement.job,
                    format!("this statement runs no job, so it has no `{option}` option; {fix}"),
                );
            }
        }
        self
    }

    /// The key of its limit.
    pub(super) fn key(&self) -> Option<&Expr> {
        Some(&self.limit.as_ref()?.key.as_ref()?.0)
    }
}

/// The name of a queue or a workflow.
#[derive(Clone)]
pub(super) struct Name(pub(super) String);

impl FromMeta for Name {
    fn from_string(name: &str) -> darling::Result<Self> {
        if name.is_empty() || name.len() > LONGEST_NAME {
            return Err(darling::Error::custom(format!(
                "a name has 1 to {LONGEST_NAME} bytes"
            )));
        }
        Ok(Self(name.to_owned()))
    }
}

/// `backoff = "5s"`, which doubles, or `backoff(fixed = "5s")`.
#[derive(Clone, Copy)]
pub(super) struct Backoff {
    pub(super) first: Millis,
    pub(super) fixed: bool,
}

impl FromMeta for Backoff {
    fn from_value(value: &Lit) -> darling::Result<Self> {
        Millis::from_value(value).map(|first| Self {
            first,
            fixed: false,
        })
    }

    fn from_list(items: &[NestedMeta]) -> darling::Result<Self> {
        #[derive(FromMeta)]
        struct Fixed {
            fixed: Millis,
        }
        Fixed::from_list(items).map(|Fixed { fixed: first }| Self { first, fixed: true })
    }
}

/// Removes every `#[name(…)]` from `attributes`, and reads them as one list.
pub(super) fn take<T: FromMeta + Default>(
    name: &str,
    attributes: &mut Vec<Attribute>,
    errors: &mut Errors,
) -> T {
    let mut items = Vec::new();
    for attribute in attributes.extract_if(.., |attribute| attribute.path().is_ident(name)) {
        let list = attribute.meta.require_list();
        let list = list.and_then(|list| NestedMeta::parse_meta_list(list.tokens.clone()));
        items.extend(errors.keep(list).unwrap_or_default());
    }
    crate::common::read_struct(items, errors)
}
