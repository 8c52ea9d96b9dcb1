//! `limit(…)`, in `#[job(…)]`.

use darling::FromMeta;
use syn::{Expr, Lit, LitStr};

use super::options::Name;
use crate::common::Positive;

/// Redis keeps the time of each grant for one period.
const HIGHEST_RATE: u32 = 1_000_000;

#[derive(Clone, FromMeta)]
#[darling(and_then = Self::checked)]
pub(super) struct Limit {
    pub(super) key: Option<Key>,
    pub(super) name: Option<Name>,
    pub(super) concurrent: Option<Concurrent>,
    pub(super) rate: Option<Rate>,
    /// The stored name of the `#[job]` function that declares it.
    #[darling(skip)]
    pub(super) function: Option<String>,
}

impl Limit {
    fn checked(self) -> darling::Result<Self> {
        if self.concurrent.is_none() && self.rate.is_none() {
            return Err(darling::Error::custom(
                "a limit needs `concurrent = 2`, `rate = \"10/s\"` or both",
            ));
        }
        Ok(self)
    }
}

/// An expression as it is written. A string is a string, and is not parsed again.
#[derive(Clone)]
pub(super) struct Key(pub(super) Expr);

impl FromMeta for Key {
    fn from_expr(expression: &Expr) -> darling::Result<Self> {
        Ok(Self(expression.clone()))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Concurrent(pub(super) u32);

impl FromMeta for Concurrent {
    fn from_value(value: &Lit) -> darling::Result<Self> {
        match u32::from_value(value)? {
            0 => Err(
                darling::Error::custom("no job could ever run; `concurrent` is at least 1")
                    .with_span(value),
            ),
            jobs => Ok(Self(jobs)),
        }
    }
}

/// `"10/s"` or `"500/15m"`.
#[derive(Clone, Copy)]
pub(super) struct Rate {
    pub(super) jobs: u32,
    pub(super) period_ms: u64,
}

impl Rate {
    fn parse(text: &LitStr) -> Option<Self> {
        let value = text.value();
        let (jobs, period) = value.split_once('/')?;
        let one = if period.trim().starts_with(char::is_alphabetic) {
            "1"
        } else {
            ""
        };
        let period = LitStr::new(&format!("{one}{}", period.trim()), text.span());
        Some(Self {
            jobs: jobs
                .trim()
                .parse()
                .ok()
                .filter(|jobs| (1..=HIGHEST_RATE).contains(jobs))?,
            period_ms: Positive::from_value(&Lit::Str(period)).ok()?.0.0,
        })
    }
}

impl FromMeta for Rate {
    fn from_value(value: &Lit) -> darling::Result<Self> {
        let rate = if let Lit::Str(text) = value {
            Self::parse(text)
        } else {
            None
        };
        rate.ok_or_else(|| {
            let message = format!(
                "a rate is 1 to {HIGHEST_RATE} jobs in a period, such as \"10/s\" or \"500/15m\""
            );
            darling::Error::custom(message).with_span(value)
        })
    }
}
