//! A mixed load under every fault, on each kind of server. `soak.rs` is the long form.

mod access;
mod caches;
mod clearing;
mod ledger;
mod load;
mod order;
mod runs;
mod stage;
mod tables;

use fastrand::Rng;
use ledger::Outcome;
use load::Load;
use stage::{Fault, Stage};
use testkit::Server;

/// Each of these tests runs several servers, and they take turns so that none starves.
static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

async fn endures_each_fault(stage: fn() -> Stage) {
    let _turn = TURN.lock().await;
    let mut stage = stage();
    let (mut load, mut rng) = (Load::new(0, || stage.builder(), 1).await, Rng::with_seed(2));
    for fault in stage.faults() {
        println!("{fault:?}");
        load.endure(|| stage.inflict(fault, &mut rng)).await;
        assert_eq!(load.ledger().violations(), [""; 0], "after {fault:?}");
    }
    assert!(
        load.ledger().total(Outcome::Unknown) + load.ledger().count("start", Outcome::Refused) > 0,
        "no fault was felt"
    );
    assert!(load.ledger().total(Outcome::Dropped) > 0);
    assert_eq!(load.finish().await, [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_server_keeps_its_promises_under_faults() {
    endures_each_fault(Stage::one).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_primary_under_sentinels_keeps_its_promises_under_faults() {
    endures_each_fault(Stage::sentinel).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_keeps_its_promises_under_faults() {
    endures_each_fault(Stage::cluster).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_killed_primary_loses_no_write_that_waited_for_its_replica() {
    let _turn = TURN.lock().await;
    for mut stage in [Stage::sentinel(), Stage::cluster()] {
        let mut load = Load::new(1, || stage.builder(), 5).await;
        load.endure(|| stage.inflict(Fault::KillPrimary, &mut Rng::with_seed(6)))
            .await;
        assert_eq!(load.finish().await, [""; 0]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_eviction_policy_loses_what_was_accepted() {
    let _turn = TURN.lock().await;
    let policies = ["lru", "lfu", "random"]
        .into_iter()
        .flat_map(|order| [format!("allkeys-{order}"), format!("volatile-{order}")]);
    for policy in policies.chain(["volatile-ttl".to_owned()]) {
        let server = Server::with_args(&["--maxmemory", "6mb", "--maxmemory-policy", &policy]);
        let mut load = Load::new(0, || server.builder(), 3).await;
        assert_eq!(load.durable, policy.starts_with("volatile"));
        load.endure(|| stage::crowd_out(&server)).await;
        assert!(server.info::<u64>("evicted_keys") > Some(100));
        assert_eq!(load.finish().await, [""; 0], "{policy}");
    }
}
