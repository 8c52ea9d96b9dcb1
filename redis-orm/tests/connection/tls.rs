//! Which certificates are accepted.

use redis::AsyncTypedCommands;
use redis_orm::{Db, DbBuilder, Error};
use testkit::{Server, TlsServer, certificates};

use crate::notes::note;

async fn works(builder: DbBuilder) {
    let db = builder.connect().await.unwrap();
    db.table().upsert(note(1, 1, 0)).await.unwrap();
    db.connection().set("own", 1).await.unwrap();
}

async fn refusal(builder: DbBuilder) -> String {
    match builder.connect().await.unwrap_err() {
        Error::Config { reason, .. } => reason,
        other => panic!("{other}"),
    }
}

#[tokio::test]
async fn a_cluster_that_announces_ip_addresses_is_verified_by_the_name_that_was_given_or_set() {
    let ours = certificates("localhost");
    let cluster = TlsServer::start(&ours, true);
    let by = |host| Db::builder(cluster.url(host)).tls(ours.clone());
    works(by("localhost")).await;
    works(by("127.0.0.1").tls_name("localhost")).await;
    for builder in [by("127.0.0.1"), by("localhost").tls_name("elsewhere")] {
        assert!(refusal(builder).await.contains("not valid for name"));
    }
}

#[tokio::test]
async fn so_is_the_primary_that_a_sentinel_announces() {
    let ours = certificates("localhost");
    let primary = TlsServer::start(&ours, false);
    let port = testkit::Port::reserve();
    let mut config = format!(
        "tls-port {}\ntls-replication yes\nsentinel monitor main 127.0.0.1 {} 1\n",
        port.number,
        primary.port()
    );
    for option in ["tls-ca-cert-file", "tls-cert-file", "tls-key-file"] {
        let (_, file): (String, String) = primary.server.run(&["CONFIG", "GET", option]);
        config += &format!("{option} \"{file}\"\n");
    }
    let _sentinel = Server::with_config(&config, &["--sentinel"]);
    let builder = Db::builder(format!("rediss://localhost:{}", port.number));
    works(builder.sentinel("main").tls(ours)).await;
}

#[tokio::test]
async fn a_bad_certificate_is_a_mistake_in_the_settings_unless_the_url_says_insecure() {
    let (ours, strangers) = (certificates("localhost"), certificates("localhost"));
    let server = TlsServer::start(&ours, true);
    let mut distrustful = ours.clone();
    distrustful.root_cert = strangers.root_cert;
    let url = server.url("localhost");
    assert!(
        refusal(Db::builder(&url).tls(distrustful.clone()))
            .await
            .contains("certificate")
    );
    works(Db::builder(url + "#insecure").tls(distrustful)).await;
    assert!(
        refusal(server.server.builder().tls_name("localhost"))
            .await
            .contains("rediss://")
    );
}
