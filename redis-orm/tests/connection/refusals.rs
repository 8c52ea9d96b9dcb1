use std::time::Duration;

use redis_orm::{Db, DbBuilder, Error};
use testkit::Server;

const PASSWORD: &str = "s3cr3t-word";

/// The error, after checking that neither it nor the builder shows the password.
async fn refusal(builder: DbBuilder) -> Error {
    let shown = format!("{builder:?}");
    let error = builder.connect().await.unwrap_err();
    assert!(
        !format!("{shown} {error} {error:?}").contains(PASSWORD),
        "{shown} {error:?}"
    );
    error
}

fn with_login(server: &Server, login: &str) -> String {
    server.url().replace("//", &format!("//{login}@"))
}

#[tokio::test]
async fn a_server_that_is_down_is_unavailable() {
    let mut server = Server::start();
    server.kill();
    let error = refusal(Db::builder(with_login(&server, &format!(":{PASSWORD}")))).await;
    assert!(
        matches!(&error, Error::Unavailable { server: at, .. } if *at == format!("127.0.0.1:{}", server.port()))
    );
}

#[tokio::test]
async fn a_server_that_never_answers_is_unavailable() {
    let server = Server::start();
    server.freeze();
    let error = refusal(server.builder().connect_timeout(Duration::from_millis(100))).await;
    assert!(matches!(error, Error::Unavailable { .. }), "{error}");
}

#[tokio::test]
async fn a_malformed_url_says_how_to_write_one() {
    for url in [
        "",
        "localhost",
        "http://:PW@localhost",
        "redis://:PW@localhost:port",
        "redis://:PW/x@localhost",
        "redis://:PW@localhost/db",
    ] {
        let error = refusal(Db::builder(url.replace("PW", PASSWORD))).await;
        assert!(
            error.to_string().contains("redis://[user:password@]host"),
            "{url}: {error}"
        );
    }
}

#[tokio::test]
async fn a_wrong_or_missing_password_is_named_and_not_shown() {
    let server = Server::start();
    server.run::<()>(&["CONFIG", "SET", "requirepass", &format!("{PASSWORD}!")]);
    for builder in [
        Db::builder(with_login(&server, &format!(":{PASSWORD}"))),
        server.builder().login("ann", PASSWORD),
        server.builder(),
    ] {
        let error = refusal(builder).await;
        assert!(error.to_string().contains("refused the login"), "{error}");
    }
    let db = Db::connect(format!(
        " {}\n",
        with_login(&server, &format!(":{PASSWORD}!"))
    ))
    .await
    .unwrap();
    assert!(!format!("{db:?} {:?}", db.connection()).contains(PASSWORD));
}

#[tokio::test]
async fn a_server_without_hello_does_not_echo_the_password() {
    let server = Server::with_args(&["--rename-command", "HELLO", ""]);
    let error = refusal(Db::builder(with_login(&server, &format!(":{PASSWORD}")))).await;
    assert!(
        error.to_string().contains("needs Redis 7.0 or later"),
        "{error}"
    );
}

#[tokio::test]
async fn a_prefix_that_would_choose_the_slot_is_refused() {
    let server = Server::start();
    for prefix in ["", "{shop}"] {
        assert!(
            refusal(server.builder().prefix(prefix))
                .await
                .to_string()
                .contains("the prefix")
        );
    }
}

#[tokio::test]
async fn no_part_of_a_url_is_dropped_in_silence() {
    let server = Server::start();
    for rest in ["?db=2", "?PW@db", "#PW@db"] {
        let error = refusal(Db::builder(server.url() + &rest.replace("PW", PASSWORD))).await;
        assert!(
            error.to_string().contains("redis://[user:password@]host"),
            "{rest}: {error}"
        );
    }
    Db::connect(server.url() + "?protocol=resp3").await.unwrap();
}

#[tokio::test]
async fn a_password_in_the_place_of_the_user_is_not_shown() {
    let server = Server::start();
    server.run::<()>(&["CONFIG", "SET", "requirepass", PASSWORD]);
    let error = refusal(Db::builder(with_login(&server, PASSWORD))).await;
    assert!(error.to_string().contains("refused the login"), "{error}");
}

#[tokio::test]
async fn a_database_that_the_server_lacks_is_no_outage() {
    let server = Server::start();
    let url = format!("redis://127.0.0.1:{}/16", server.port());
    let error = refusal(Db::builder(url)).await;
    assert!(matches!(error, Error::Config { .. }), "{error}");
    assert!(error.to_string().contains("out of range"), "{error}");
}
