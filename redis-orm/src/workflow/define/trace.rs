//! Carrying a trace from the start of a run to its jobs.

use serde::{Deserialize, Serialize};

/// A span, as the two headers of W3C Trace Context give it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Trace {
    parent: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    state: String,
}

#[cfg(not(feature = "opentelemetry"))]
impl Trace {
    pub(crate) fn current() -> Option<Self> {
        None
    }
}

#[cfg(feature = "opentelemetry")]
mod with_opentelemetry {
    use opentelemetry::Context;
    use opentelemetry::trace::{SpanContext, SpanId, TraceContextExt, TraceFlags, TraceId};
    use tracing_opentelemetry::OpenTelemetrySpanExt;

    use super::Trace;

    impl Trace {
        /// The span that the caller is in, be it one of `tracing` or of OpenTelemetry itself.
        pub(crate) fn current() -> Option<Self> {
            Self::of(&Context::current()).or_else(|| Self::of(&tracing::Span::current().context()))
        }

        fn of(context: &Context) -> Option<Self> {
            let span = context.span();
            let span = Some(span.span_context()).filter(|span| span.is_valid())?;
            Some(Self {
                parent: format!(
                    "00-{}-{}-{:02x}",
                    span.trace_id(),
                    span.span_id(),
                    span.trace_flags()
                ),
                state: span.trace_state().header(),
            })
        }

        /// The context whose spans are children of this one, unless it is damaged.
        pub(crate) fn context(&self) -> Option<Context> {
            let mut parts = self.parent.split('-').skip(1);
            let span = SpanContext::new(
                TraceId::from_hex(parts.next()?).ok()?,
                SpanId::from_hex(parts.next()?).ok()?,
                TraceFlags::new(u8::from_str_radix(parts.next()?, 16).ok()?),
                true,
                self.state.parse().unwrap_or_default(),
            );
            Some(Context::new().with_remote_span_context(span))
        }
    }
}
