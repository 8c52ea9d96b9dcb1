//! Sending a signal to a `wait`.

use crate::conn::{Script, script};
use crate::workflow::store::constants::{Delivery, linked};
use crate::workflow::store::handle::Store;
use crate::workflow::store::packed::damaged;
use crate::workflow::types::RunId;
use crate::{Error, Result};

script! {
    static SIGNAL = linked(Script::writes("workflow/store/scripts/signal.lua"));
}

/// A signal's JSON.
#[derive(Clone, Copy)]
pub(crate) enum Signal<'a> {
    /// It was written from the type that the `wait` takes.
    Typed(&'a [u8]),
    /// It counts only once a worker has read it as that type.
    Offered(&'a [u8]),
}

impl Store {
    /// Sends it to the job at position `job`.
    pub(crate) async fn signal(
        &self,
        run: RunId,
        job: usize,
        signal: Signal<'_>,
    ) -> Result<Delivery> {
        let (Signal::Typed(json) | Signal::Offered(json)) = signal;
        let is_typed = matches!(signal, Signal::Typed(_));
        let call = self.on_run(&SIGNAL, run).arg((job, json, is_typed));
        let code: Option<String> = self.run_durably(call).await?;
        Delivery::from_code(code.ok_or_else(|| Error::not_found("run", run))?).ok_or_else(damaged)
    }
}
