use std::path::Path;

use futures_util::FutureExt;
use redis_orm::Db;
use testkit::{Child, eventually, runtime};

async fn socket_of(db: &Db) -> String {
    db.servers().await.unwrap().remove(0).address
}

#[tokio::test]
async fn a_temporary_server_goes_with_the_last_clone() {
    let db = Db::temporary().await.unwrap();
    let (socket, scope) = (socket_of(&db).await, db.scope("a"));
    drop(db);
    assert_eq!(socket_of(&scope).await, socket);
    drop(scope);
    assert!(!Path::new(&socket).parent().unwrap().exists());
}

#[tokio::test]
async fn a_temporary_server_goes_when_its_process_is_killed() {
    if Child::role().is_some() {
        let db = Db::temporary().await.unwrap();
        println!("socket: {}", socket_of(&db).await);
        return std::future::pending().await;
    }
    let mut child = Child::spawn(&[]);
    let socket = child.expect("socket:").await;
    let db = Db::connect(format!("unix://{socket}")).await.unwrap();
    child.kill();
    eventually("the files go", async || {
        !Path::new(&socket).parent().unwrap().exists()
    })
    .await;
    assert!(db.servers().await.unwrap_err().is_outage());
}

#[test]
fn a_temporary_server_goes_though_its_runtime_ends_with_a_call_given_up() {
    let socket = runtime().block_on(async {
        let db = Db::temporary().await.unwrap();
        let socket = socket_of(&db).await;
        assert!(db.tables().now_or_never().is_none());
        socket
    });
    assert!(!Path::new(&socket).parent().unwrap().exists());
}
