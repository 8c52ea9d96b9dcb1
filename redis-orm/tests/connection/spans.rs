use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use redis_orm::prelude::*;
use testkit::Bed;
use tracing::{Event, Metadata, Subscriber, span};

thread_local! {
    static SPANS: AtomicU64 = const { AtomicU64::new(0) };
}

/// Counts the spans that each thread opens. It is the global subscriber, since `tracing` decides
/// for all threads at once whether a span is wanted.
struct Counting;

impl Subscriber for Counting {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("redis_orm")
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(SPANS.with(|spans| spans.fetch_add(1, SeqCst)) + 1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn event(&self, _: &Event<'_>) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

#[model]
struct Note {
    id: u32,
}

struct Idle;

impl Job for Idle {
    type Output = ();

    async fn perform(self, _: &JobContext) -> JobResult {
        Ok(())
    }
}

workflow! { run Idle; }

#[tokio::test]
async fn calls_of_each_part_open_a_span() {
    tracing::subscriber::set_global_default(Counting).unwrap();
    let db = Bed::new().await.db;
    let (notes, run) = (db.table::<Note>(), db.start(Flow).await.unwrap());
    let values = db.value_cache::<u8, u8>("values", Duration::from_secs(60));
    let spans = || SPANS.with(|spans| spans.load(SeqCst));
    macro_rules! each_has_a_span {
        ($($call:expr;)*) => {$(
            let before = spans();
            $call.await.unwrap();
            assert!(spans() > before, "{}", stringify!($call));
        )*};
    }
    each_has_a_span! {
        notes.create(Note { id: 1 });
        notes.get(1);
        notes.all().list();
        notes.count();
        notes.delete(1);
        values.get_with(&1, async { Ok::<_, &str>(1) });
        values.invalidate(&1);
        values.clear();
        db.start(Flow);
        run.monitor();
        run.stop();
        db.scopes();
    }
}
