//! Passwords that rotate.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use redis::AsyncTypedCommands;
use redis_orm::{Credentials, Db, DbBuilder, Error};
use testkit::{Cluster, Server, eventually};

use crate::notes::{Note, note};

/// Issues the token `tN` of the user `uN`, so that a server shows which one a connection used. For 0 it fails.
#[derive(Clone, Default)]
struct Issuer {
    current: Arc<AtomicUsize>,
    asked: Arc<AtomicUsize>,
}

impl Issuer {
    fn issue(&self, n: usize, servers: &[Server]) {
        for server in servers {
            server.run::<()>(&[
                "ACL",
                "SETUSER",
                &format!("u{n}"),
                "on",
                &format!(">t{n}"),
                "~*",
                "&*",
                "+@all",
            ]);
        }
        self.current.store(n, SeqCst);
    }

    fn provide(&self, builder: DbBuilder, lifetime: Duration) -> DbBuilder {
        let issuer = self.clone();
        builder.credentials(move || {
            issuer.asked.fetch_add(1, SeqCst);
            std::future::ready(match issuer.current.load(SeqCst) {
                0 => Err("the issuer is down"),
                n => Ok(Credentials::new(format!("u{n}"), format!("t{n}")).valid_for(lifetime)),
            })
        })
    }
}

const HOUR: Duration = Duration::from_secs(3600);

/// The ids of the connections that are logged in as `user`.
fn connections(server: &Server, user: &str) -> Vec<String> {
    let list: String = server.run(&["CLIENT", "LIST"]);
    let theirs = list
        .lines()
        .filter(|line| line.contains(&format!(" user={user} ")));
    theirs
        .filter_map(|line| Some(line.split(' ').next()?.to_owned()))
        .collect()
}

#[tokio::test]
async fn open_connections_log_in_again_before_their_token_expires() {
    let (servers, issuer) = ([Server::start()], Issuer::default());
    issuer.issue(1, &servers);
    let builder = issuer.provide(servers[0].builder(), Duration::from_millis(400));
    let db = builder.connect().await.unwrap();
    let mut own = db.connection();
    own.ping().await.unwrap();
    let before = connections(&servers[0], "u1");
    assert_eq!(before.len(), 2);
    issuer.issue(2, &servers);
    eventually("both have the new token", async || {
        connections(&servers[0], "u2") == before
    })
    .await;
    db.table().create(note(1, 1, 0)).await.unwrap();
}

#[tokio::test]
async fn a_refused_reconnect_is_an_outage_that_a_new_token_ends() {
    let (cluster, issuer) = (Cluster::start(), Issuer::default());
    issuer.issue(1, &cluster.servers);
    let db = issuer
        .provide(Db::builder(&cluster.urls()[0]), HOUR)
        .connect()
        .await
        .unwrap();
    let (notes, mut own) = (db.table::<Note>(), db.connection());
    notes.create(note(1, 1, 0)).await.unwrap();
    own.set("own", 1).await.unwrap();
    assert_eq!(issuer.asked.load(SeqCst), 1);

    for server in &cluster.servers {
        server.run::<()>(&["ACL", "DELUSER", "u1"]);
    }
    let error = notes.count().await.unwrap_err();
    assert!(
        error.is_outage() && error.to_string().contains("refused the login"),
        "{error}"
    );
    issuer.issue(2, &cluster.servers);
    eventually("it reconnects", async || notes.count().await.is_ok()).await;
    assert_eq!(own.incr("own", 1).await.unwrap(), 2);
}

#[tokio::test]
async fn a_provider_that_fails_is_named_and_the_last_token_serves_while_it_is_good() {
    let (servers, issuer) = ([Server::start()], Issuer::default());
    let error = issuer
        .provide(servers[0].builder(), HOUR)
        .connect()
        .await
        .unwrap_err();
    assert!(
        matches!(error, Error::Unavailable { .. })
            && error.to_string().contains("the issuer is down")
    );

    issuer.issue(1, &servers);
    let db = issuer
        .provide(servers[0].builder(), HOUR)
        .connect()
        .await
        .unwrap();
    issuer.current.store(0, SeqCst);
    // A refusal has the provider asked again.
    servers[0].run::<()>(&["ACL", "DELUSER", "u1"]);
    let asked = issuer.asked.load(SeqCst);
    let count = async || db.table::<Note>().count().await;
    eventually("it is asked", async || {
        count().await.is_err() && issuer.asked.load(SeqCst) > asked
    })
    .await;
    Issuer::default().issue(1, &servers);
    eventually("the last token works again", async || count().await.is_ok()).await;
}
