//! The same load through TLS and as an ACL user.

use std::fs;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use redis::{ClientTlsConfig, TlsCertificates};
use redis_orm::{Db, DbBuilder};
use testkit::{Port, Server, eventually};

use crate::load::Load;

async fn carries_the_load(builder: impl Fn() -> DbBuilder) {
    let mut load = Load::new(builder, 4).await;
    load.endure(|| false).await;
    assert_eq!(load.finish().await, [""; 0]);
}

/// A certificate for 127.0.0.1, and the authority that signed it.
fn certificates() -> TlsCertificates {
    let mut authority = CertificateParams::new([]).unwrap();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority
        .distinguished_name
        .push(rcgen::DnType::CommonName, "authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let signed = CertificateParams::new(["127.0.0.1".to_owned()])
        .unwrap()
        .signed_by(&key, &authority)
        .unwrap();
    TlsCertificates {
        client_tls: Some(ClientTlsConfig {
            client_cert: signed.pem().into(),
            client_key: key.serialize_pem().into(),
        }),
        root_cert: Some(authority.pem().into()),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn tls_carries_the_load_alone_and_in_a_cluster_and_checks_the_server() {
    let _turn = crate::TURN.lock().await;
    let (ours, dir) = (certificates(), tempfile::tempdir().unwrap());
    let identity = ours.client_tls.clone().unwrap();
    let files = [
        ("ca-cert", ours.root_cert.clone().unwrap()),
        ("cert", identity.client_cert),
        ("key", identity.client_key),
    ];
    let mut options = String::new();
    for (name, pem) in files {
        fs::write(dir.path().join(name), pem).unwrap();
        options += &format!("tls-{name}-file \"{}\"\n", dir.path().join(name).display());
    }
    for cluster in ["no", "yes"] {
        let (port, bus) = (Port::reserve(), Port::reserve());
        let config = format!(
            "save \"\"\n{options}tls-port {}\ncluster-enabled {cluster}\ntls-cluster {cluster}\ncluster-port {}\n",
            port.number, bus.number
        );
        let (server, url) = (
            Server::with_config(&config, &[]),
            format!("rediss://127.0.0.1:{}", port.number),
        );
        if cluster == "yes" {
            server.run::<()>(&["CLUSTER", "ADDSLOTSRANGE", "0", "16383"]);
            eventually("the cluster is up", async || {
                server
                    .run::<String>(&["CLUSTER", "INFO"])
                    .contains("state:ok")
            })
            .await;
        }
        carries_the_load(|| Db::builder(&url).tls(ours.clone())).await;

        let stranger = TlsCertificates {
            root_cert: certificates().root_cert,
            ..ours.clone()
        };
        let error = Db::builder(&url).tls(stranger).connect().await.unwrap_err();
        assert!(error.to_string().contains("certificate"), "{error}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_documented_acl_rule_is_enough() {
    let _turn = crate::TURN.lock().await;
    let manual = include_str!("../../../docs/operations.md");
    let rule = manual
        .lines()
        .find(|line| line.starts_with("ACL SETUSER"))
        .unwrap();
    let server = Server::start();
    server.run::<()>(&rule.split(' ').collect::<Vec<_>>());
    let builder = || server.builder().login("shop", "PASSWORD");
    carries_the_load(builder).await;

    let db = builder().prefix("shop").connect().await.unwrap();
    db.stored_cache("Row").clear().await.unwrap();
    db.workflows().workers().await.unwrap();
    db.tables().await.unwrap();
    assert!(db.scope("bank").clear().await.unwrap() > 0);
    assert_eq!(server.run::<Vec<redis::Value>>(&["ACL", "LOG"]), []);
}
