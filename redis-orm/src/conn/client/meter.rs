//! Timing calls for the `metrics` crate. Without that feature, a meter is empty and does nothing.

use crate::Result;
use crate::conn::request::Request;

pub(super) struct Meter {
    /// The script's file or the command's name, and when the call began.
    #[cfg(feature = "metrics")]
    call: (metrics::SharedString, std::time::Instant),
}

#[cfg(not(feature = "metrics"))]
impl Meter {
    pub(super) fn start(_: &Request) -> Self {
        Self {}
    }

    pub(super) fn end<T>(self, _: &Result<T>) {}
}

#[cfg(feature = "metrics")]
impl Meter {
    pub(super) fn start(request: &Request) -> Self {
        let name = match (request.terms.script, request.cmd.args_iter().next()) {
            (Some(script), _) => script.file.into(),
            (None, Some(redis::Arg::Simple(name))) => {
                String::from_utf8_lossy(name).to_uppercase().into()
            }
            (None, _) => "".into(),
        };
        Self {
            call: (name, std::time::Instant::now()),
        }
    }

    pub(super) fn end<T>(self, result: &Result<T>) {
        use crate::Error;

        let outcome = match result {
            Ok(_) => "ok",
            Err(Error::Unavailable { .. }) => "unavailable",
            Err(Error::Indeterminate { .. }) => "indeterminate",
            Err(Error::Full { .. }) => "full",
            Err(_) => "error",
        };
        let (name, began) = self.call;
        metrics::histogram!("redis_orm_call_seconds", "call" => name, "outcome" => outcome)
            .record(began.elapsed());
    }
}
