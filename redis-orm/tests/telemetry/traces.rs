//! The spans that an OpenTelemetry exporter gets.

use std::sync::LazyLock;
use std::time::Duration;

use opentelemetry::trace::{SpanContext, SpanId, Status, TraceContextExt, TracerProvider};
use opentelemetry_sdk::trace::{InMemorySpanExporter, SdkTracerProvider, SpanData};
use redis_orm::prelude::*;
use testkit::{Bed, eventually};
use tracing::{Instrument, Span, info_span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::Layer;
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::layer::SubscriberExt;

use crate::drain;

static EXPORTER: LazyLock<InMemorySpanExporter> = LazyLock::new(|| {
    let exporter = InMemorySpanExporter::default();
    let provider = SdkTracerProvider::builder()
        .with_simple_exporter(exporter.clone())
        .build();
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("test"));
    tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(layer.with_filter(LevelFilter::INFO)),
    )
    .unwrap();
    exporter
});

/// A span as a web server would make for a request.
fn request() -> (Span, SpanContext) {
    LazyLock::force(&EXPORTER);
    let span = info_span!("request");
    let context = span.context().span().span_context().clone();
    (span, context)
}

fn spans(is_wanted: impl Fn(&SpanData) -> bool) -> Vec<SpanData> {
    let mut spans = EXPORTER.get_finished_spans().unwrap();
    spans.retain(is_wanted);
    spans
}

fn children(parent: &SpanContext) -> Vec<SpanData> {
    spans(|span| {
        span.parent_span_id == parent.span_id() && span.span_context.trace_id() == parent.trace_id()
    })
}

fn names(spans: &[SpanData]) -> Vec<&str> {
    let mut names = Vec::from_iter(spans.iter().map(|span| &*span.name));
    names.sort_unstable();
    names
}

#[job]
async fn charge(order: u64, #[context] cx: &JobContext) -> JobResult {
    anyhow::ensure!(cx.attempt() > 1, "the bank is closed");
    cx.db().start(Receipt { order }).await?;
    Ok(())
}

#[job]
async fn receipt(order: u64) -> JobResult<u64> {
    Ok(order)
}

workflow! {
    Checkout(order: u64);
    run Charge { order };
    run Receipt { order: 0 } as without_inputs after Charge;
    start Receipt { order } as child;
}

#[tokio::test]
async fn each_attempt_is_in_the_trace_that_started_its_run_and_so_are_the_runs_that_it_starts() {
    let (bed, (span, parent)) = (Bed::new().await, request());
    let run = async { bed.db.start(Checkout { order: 7 }).await.unwrap() }
        .instrument(span)
        .await;
    drain(
        Worker::new(&bed.connect().await)
            .register::<Checkout>(())
            .register::<Receipt>(()),
    )
    .await;

    let jobs = children(&parent);
    assert_eq!(
        names(&jobs),
        ["Charge", "Charge", "Receipt", "without_inputs"]
    );
    let attempts = Vec::from_iter(jobs.iter().filter(|span| span.name == "Charge"));
    assert_eq!(
        [&attempts[0].status, &attempts[1].status],
        [&Status::error("the bank is closed"), &Status::Unset]
    );
    assert_eq!(names(&children(&attempts[1].span_context)), ["Receipt"]);
    assert_eq!(run.input_json().await.unwrap().get(), r#"{"order":7}"#);
}

#[model]
struct Order {
    id: u64,
}

#[tokio::test]
async fn every_way_to_start_a_run_carries_the_trace() {
    let (bed, (span, parent)) = (Bed::new().await, request());
    let starting = async {
        bed.db
            .start_many((0..2).map(|order| Receipt { order }))
            .await
            .unwrap();
        bed.db
            .workflows()
            .start("Receipt", r#"{"order": 2}"#, None)
            .await
            .unwrap();
        let mut tx = bed.db.transaction();
        tx.create(&bed.db.table::<Order>(), Order { id: 3 });
        tx.start(Receipt { order: 3 });
        tx.commit().await.unwrap();
    };
    starting.instrument(span).await;
    drain(Worker::new(&bed.db).register::<Receipt>(())).await;
    assert_eq!(names(&children(&parent)), ["Receipt"; 4]);
}

#[job]
async fn sweep_up() -> JobResult {
    Ok(())
}

#[tokio::test]
async fn the_runs_of_a_schedule_are_not_in_the_trace_that_stored_it() {
    let (bed, (span, _)) = (Bed::new().await, request());
    let storing = async {
        bed.db
            .schedule("often", SweepUp)
            .every(Duration::from_millis(40))
            .await
    };
    assert_eq!(storing.instrument(span).await.unwrap().inputs.get(), "{}");
    let swept = || spans(|span| span.name == "SweepUp");
    let worker = Worker::new(&bed.db).register::<SweepUp>(());
    worker
        .run_until(eventually("it fires", async || !swept().is_empty()))
        .await
        .unwrap();
    assert_eq!(swept()[0].parent_span_id, SpanId::INVALID);
}
