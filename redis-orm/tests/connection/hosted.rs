//! What hosted servers hide, block or change, reproduced with ACL rules and a proxy.

use std::time::Duration;

use redis_orm::{Db, DbBuilder, Error, Eviction};
use testkit::{Cluster, Proxy, Server};

use crate::notes::{Note, note};

async fn store(builder: DbBuilder, ttl: Option<u64>) -> Result<(), Error> {
    let notes = builder.connect().await?.table::<Note>();
    let notes = ttl.map_or(notes.clone(), |ttl| {
        notes.with_ttl(Duration::from_secs(ttl))
    });
    notes.upsert(note(1, 1, 0)).await.map(drop)
}

#[tokio::test]
async fn a_server_that_hides_its_memory_limit_is_judged_by_its_policy() {
    let server = Server::with_args(&["--maxmemory-policy", "volatile-lru"]);
    let proxy = Proxy::to(&server);
    store(proxy.builder(), Some(60)).await.unwrap();
    proxy.rewrite("\nmaxmemory:", "\nsomething:");
    store(proxy.builder(), None).await.unwrap();
    assert!(matches!(
        store(proxy.builder(), Some(60)).await,
        Err(Error::Evictable { .. })
    ));
}

#[tokio::test]
async fn a_server_that_hides_its_policy_or_all_of_info_takes_records_once_the_policy_is_given() {
    let (hiding, blocking) = (Server::start(), Server::start());
    let proxy = Proxy::to(&hiding);
    proxy.rewrite("\nmaxmemory", "\nsomething");
    proxy.rewrite("role", "part");
    blocking.run::<()>(&["ACL", "SETUSER", "default", "-info"]);
    for url in [proxy.url(), blocking.url()] {
        let servers = Db::connect(&url).await.unwrap().servers().await.unwrap();
        assert_eq!(
            (servers[0].eviction, servers[0].primary),
            (Eviction::Unknown, true)
        );
        let error = store(Db::builder(&url).allow_eviction(), None)
            .await
            .unwrap_err();
        assert!(
            error.to_string().contains("assume_eviction_policy"),
            "{error}"
        );
        store(
            Db::builder(&url).assume_eviction_policy(" NoEviction"),
            Some(60),
        )
        .await
        .unwrap();
    }
    let error = store(hiding.builder().assume_eviction_policy("none"), None).await;
    assert!(matches!(error, Err(Error::Config { .. })));
}

#[tokio::test]
async fn the_url_of_a_replica_is_refused_at_once() {
    let (primary, replica) = (Server::start(), Server::start());
    replica.run::<()>(&["REPLICAOF", "127.0.0.1", &primary.port().to_string()]);
    assert!(matches!(
        replica.builder().connect().await,
        Err(Error::IsReplica { .. })
    ));
}

#[tokio::test]
async fn a_server_that_cannot_run_the_scripts_is_refused_with_its_reason() {
    let (without_eval, restricted) = (
        Server::with_args(&["--rename-command", "EVAL", ""]),
        Server::start(),
    );
    // Only the key that the script declares.
    restricted.run::<()>(&["ACL", "SETUSER", "default", "resetkeys", "~orm:{trial}"]);
    for (server, reason) in [(without_eval, "unknown command"), (restricted, "key")] {
        match server.builder().connect().await.unwrap_err() {
            Error::Unsupported { reason: given, .. } => assert!(given.contains(reason), "{given}"),
            other => panic!("{other}"),
        }
    }
}

#[tokio::test]
async fn capabilities_name_what_is_refused_and_leave_nothing() {
    let server = Server::start();
    server.run::<()>(&[
        "ACL",
        "SETUSER",
        "default",
        "-client",
        "-wait",
        "resetchannels",
    ]);
    let capabilities = server.connect().await.capabilities().await.unwrap();
    let missing = capabilities.iter().filter(|it| it.refusal.is_some());
    assert_eq!(
        Vec::from_iter(missing.map(|it| it.name)),
        ["PUBLISH", "SUBSCRIBE", "CLIENT TRACKING", "WAIT"]
    );
    assert_eq!(server.keys("*"), [""; 0]);
}

#[tokio::test]
async fn a_node_that_is_removed_from_its_cluster_is_left() {
    let cluster = Cluster::start();
    let db = Db::builder(&cluster.urls()[0]).timeout(testkit::PATIENCE / 2);
    let notes = db.connect().await.unwrap().table::<Note>();
    cluster.remove(cluster.owner(&notes.key(1)));
    assert!(notes.get(1).await.unwrap().is_none());
}

#[tokio::test]
async fn a_cluster_whose_nodes_have_no_names_is_reached_by_their_addresses() {
    let cluster = Cluster::start();
    for server in &cluster.servers {
        server.run::<()>(&[
            "CONFIG",
            "SET",
            "cluster-preferred-endpoint-type",
            "hostname",
        ]);
    }
    let notes = Db::connect(&cluster.urls()[0])
        .await
        .unwrap()
        .table::<Note>();
    notes.create(note(1, 1, 0)).await.unwrap();
    cluster.move_slot(&notes.key(1), || {});
    assert!(notes.exists(1).await.unwrap());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn an_idle_connection_has_tcp_keep_alive() {
    let server = Server::start();
    let _db = server.connect().await;
    let to_server = format!(":{:04X}", server.port());
    // The kernel lists each socket's remote address, its state, and its timer, of which 2 is keep-alive.
    let has_timer = |socket: &str| {
        let fields = Vec::from_iter(socket.split_whitespace());
        fields[2].ends_with(&to_server) && fields[3] == "01" && fields[5].starts_with("02:")
    };
    let sockets = || std::fs::read_to_string("/proc/net/tcp").unwrap();
    testkit::eventually("the timer is set", async || {
        sockets().lines().any(has_timer)
    })
    .await;
}
