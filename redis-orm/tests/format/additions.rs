//! What format 2 added, in a scope under a prefix of its own.

use std::future::pending;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use redis_orm::prelude::*;
use testkit::{Proxy, Server, eventually, within};

const PREFIX: &str = "added";
const AGES: Duration = Duration::from_secs(80 * 365 * 24 * 3600);

#[model(name = "ticket", composite = [("agent", "due")])]
struct Ticket {
    id: u64,
    agent: u32,
    due: u64,
    #[field(words)]
    title: String,
}

#[model(name = "comment")]
struct Comment {
    id: u64,
    #[field(on_delete = "cascade")]
    ticket: Ref<Ticket>,
}

#[cached(name = "workload", ttl = "80years", refresh = "70years", tags = ["agent"], reads = [Ticket])]
async fn workload(
    db: &Db,
    agent: u32,
    #[skip] loads: std::sync::Arc<AtomicU32>,
) -> redis_orm::Result<usize> {
    loads.fetch_add(1, SeqCst);
    db.table::<Ticket>()
        .find(Ticket::AGENT.eq(agent))
        .count()
        .await
}

/// Whether jobs hang, as they do in the worker that is cut off.
struct Hangs(bool);

#[job(name = "double", ttl = "80years")]
async fn double(n: u64) -> JobResult<u64> {
    Ok(2 * n)
}

#[job(name = "serial", ttl = "80years", limit(name = "one", concurrent = 1))]
async fn serial(n: u64, #[state] hangs: &Hangs) -> JobResult<u64> {
    if hangs.0 {
        pending::<()>().await;
    }
    Ok(n)
}

workflow! {
    #[workflow(name = "part")]
    Part(n: u64);
    wait u64 as extra timeout "80years";
    run Double { n: n + extra.unwrap_or(0) } as total after extra;
    output total;
}

workflow! {
    #[workflow(name = "whole")]
    Whole;
    sleep "80years" as nap;
    start Part { n } as parts for n in [1, 2];
    #[job(queue = "paused")]
    run Double { n: 0 } as held;
}

fn worker(db: &Db, hangs: bool) -> Worker {
    let worker = Worker::new(db)
        .with_scopes()
        .register::<Serial>(Hangs(hangs));
    worker
        .register::<Double>(())
        .register::<Part>(())
        .register::<Whole>(())
}

pub async fn store(server: &Server) {
    let db = server
        .builder()
        .prefix(PREFIX)
        .connect()
        .await
        .unwrap()
        .scope("acme");
    for (id, title) in [(1, "Straße gesperrt"), (2, "The printer jams")] {
        let ticket = Ticket {
            id,
            agent: 7,
            due: 10 - id,
            title: title.to_owned(),
        };
        let ticket = Ref::from(&db.table().create(ticket).await.unwrap());
        db.table().create(Comment { id, ticket }).await.unwrap();
    }
    for agent in [7, 8] {
        workload(&db, agent, Default::default()).await.unwrap();
    }

    db.workflows().pause("paused").await.unwrap();
    db.schedule("rare", Double { n: 4 })
        .every(AGES)
        .await
        .unwrap();
    db.start(Double { n: 1 })
        .debounce("key", AGES)
        .await
        .unwrap();
    let whole = db
        .start(Whole)
        .priority(2)
        .link("A", 1)
        .link("B", 2)
        .await
        .unwrap();
    let serials = db.start_many([1, 2].map(|n| Serial { n })).await.unwrap();

    let (proxy, runtime) = (Proxy::to(server), tokio::runtime::Runtime::new().unwrap());
    let cut_off = proxy.builder().prefix(PREFIX).connect().await.unwrap();
    runtime.spawn(worker(&cut_off, true).run_until(pending::<()>()));
    let waits_for = async |id: RunId, what: &str| {
        let monitor = db
            .workflows()
            .run(id)
            .await
            .unwrap()
            .monitor()
            .await
            .unwrap();
        monitor
            .waiting_for
            .is_some_and(|reason| reason.contains(what))
    };
    eventually("everything waits", async || {
        let parts = whole.children(None, 2).await.unwrap().rows;
        let await_signals = parts.len() == 2
            && waits_for(parts[0].id, "signal").await
            && waits_for(parts[1].id, "signal").await;
        await_signals && waits_for(serials[1].id(), "limit").await
    })
    .await;
    proxy.refuse();
    runtime.shutdown_background();

    let parts = whole.children(None, 2).await.unwrap().rows;
    let part = async |at: usize| db.run::<Part>(parts[at].id).await.unwrap();
    part(0).await.signal(Part::EXTRA, 10).await.unwrap();
    part(1).await.signal_json("extra", "10").await.unwrap();
    db.start(Double { n: 3 }).link("Queued", 3).await.unwrap();
}

pub async fn verify(server: &Server) {
    let root = server.builder().prefix(PREFIX).connect().await.unwrap();
    let db = root.scope("acme");
    let (tickets, loads) = (db.table::<Ticket>(), std::sync::Arc::<AtomicU32>::default());
    let inbox = tickets
        .find(Ticket::AGENT.eq(7))
        .order_by(Ticket::DUE.asc());
    assert_eq!(inbox.ids().await.unwrap(), [2, 1]);
    assert_eq!(
        tickets
            .find(Ticket::TITLE.matches("STRASSE"))
            .ids()
            .await
            .unwrap(),
        [1]
    );
    assert!(tickets.check().await.unwrap().is_empty());

    let read = async |agent| {
        (
            workload(&db, agent, loads.clone()).await.unwrap(),
            loads.load(SeqCst),
        )
    };
    assert_eq!([read(7).await, read(8).await], [(2, 0), (0, 0)]);
    db.invalidate_tag("agent", 8).await.unwrap();
    assert_eq!([read(7).await, read(8).await], [(2, 0), (0, 1)]);
    tickets.delete(1).await.unwrap();
    assert_eq!(db.table::<Comment>().all().ids().await.unwrap(), [2]);
    assert_eq!(read(7).await, (1, 2));

    assert_eq!(db.workflows().paused().await.unwrap(), ["paused"]);
    db.workflows().unpause("paused").await.unwrap();
    db.schedules().run_now("rare").await.unwrap();
    db.schedules().remove("rare").await.unwrap();
    assert!(
        !db.start(Double { n: 2 })
            .debounce("key", AGES)
            .await
            .unwrap()
            .is_new()
    );
    let worker = worker(&root, false)
        .lease(Duration::from_secs(1))
        .skip_delays();
    within("every run ends", worker.run_until_idle())
        .await
        .unwrap();

    let whole = &db.runs::<Whole>().link("B", 2).page().await.unwrap().rows[0];
    assert_eq!((whole.status, whole.priority), (RunStatus::Finished, 2));
    let whole = db.run::<Whole>(whole.id).await.unwrap();
    assert_eq!(
        whole.output(Whole::PARTS).await.unwrap(),
        Some(vec![22, 24])
    );
    assert_eq!(
        db.runs::<Serial>()
            .status(RunStatus::Finished)
            .count()
            .await
            .unwrap(),
        2
    );
    let mut doubled = Vec::new();
    for run in db.runs::<Double>().page().await.unwrap().rows {
        doubled.extend(
            db.run::<Double>(run.id)
                .await
                .unwrap()
                .output(Double::OUTPUT)
                .await
                .unwrap(),
        );
    }
    doubled.sort();
    assert_eq!(doubled, [4, 6, 8]);
}
