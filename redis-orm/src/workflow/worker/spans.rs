//! Putting each job's span in the trace that started its run.

use opentelemetry::trace::Status;
use tracing::{Instrument, info_span};
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::around::{JobInfo, NextJob, Performed};
use crate::workflow::define::{Directive, JobResult, describe};

/// The hook that gives a job its span. If the run was started outside any trace, the span begins one.
pub(super) async fn in_span(job: JobInfo, next: NextJob) -> JobResult<Performed> {
    let span = info_span!(
        "job.attempt",
        otel.name = job.name(),
        otel.kind = "consumer",
        workflow = job.workflow(),
        queue = job.queue(),
        run = %job.run_id(),
        item = job.item(),
        attempt = job.attempt(),
    );
    let parent = job.notes.trace.as_ref().and_then(|trace| trace.context());
    // It fails if the program exports no spans.
    let _ = span.set_parent(parent.unwrap_or_default());
    let result = next.run().instrument(span.clone()).await;
    if let Err(error) = &result
        && !matches!(
            Directive::of(error),
            Some(Directive::Later(_) | Directive::Cancelled)
        )
    {
        span.set_status(Status::error(describe(error)));
    }
    result
}
