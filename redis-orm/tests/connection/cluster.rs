use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::Cluster;

#[model]
struct Note {
    id: u32,
}

#[tokio::test]
async fn a_redirect_to_a_dead_node_is_not_followed_round_and_round() {
    let mut cluster = Cluster::start();
    let notes = cluster.servers[0].connect().await.table::<Note>();
    let (from, to) = cluster.begin_move(&notes.key(1));
    cluster.servers[to].kill();
    cluster.servers[from].run::<()>(&["CONFIG", "RESETSTAT"]);
    assert!(matches!(notes.get(1).await, Err(Error::Unavailable { .. })));
    let redirects: String = cluster.servers[from].info("errorstat_ASK").unwrap();
    let redirects: usize = redirects.trim_start_matches("count=").parse().unwrap();
    assert!(redirects < 5, "{redirects}");
}
