use axum::Router;
use axum::http::StatusCode;
use redis_orm::prelude::*;
use redis_orm_console::Dashboard;
use testkit::{Bed, Server};

use crate::herds::{Herds, Sheep};
use crate::http::{get, link, send};
use crate::{HOSTILE, failed_run, store_hostile_text};

#[tokio::test]
async fn every_link_works_under_any_path_and_stored_text_stays_text() {
    let (bed, _) = failed_run(HOSTILE).await;
    store_hostile_text(&bed.db).await;
    let app = Router::new().nest_service("/a/b", Dashboard::new(bed.db.clone()).router());
    assert_eq!(get(&app, "/a/b").await.1, "./b/overview");

    let (mut links, mut visited, mut hostile) = (
        vec!["overview".to_owned()],
        0,
        std::collections::BTreeSet::new(),
    );
    while let Some(link) = links.get(visited).cloned() {
        visited += 1;
        let (status, page) = get(&app, &format!("/a/b/{link}")).await;
        assert_eq!(status, StatusCode::OK, "{link}: {page}");
        assert!(!page.contains("<script>alert"), "{link}");
        if page.contains("&lt;script&gt;alert") {
            hostile.insert(link.split('?').next().unwrap().to_owned());
        }
        for found in ["href=\"", "src=\""]
            .iter()
            .flat_map(|attribute| page.split(attribute).skip(1))
        {
            let found = found
                .split(['"', '#'])
                .next()
                .unwrap()
                .replace("&amp;", "&");
            if !found.is_empty() && !links.contains(&found) && links.len() < 1000 {
                links.push(found);
            }
        }
    }
    assert!(
        hostile.iter().eq([
            "cache", "caches", "confirm", "entry", "record", "run", "runs", "table"
        ]),
        "{hostile:?}"
    );
}

#[tokio::test]
async fn a_mount_with_a_last_slash_leads_to_the_overview() {
    let dashboard = Dashboard::new(Bed::new().await.db).router();
    assert_eq!(get(&dashboard, "/").await.1, "overview");
    assert_eq!(
        get(&Router::new().nest_service("/admin", dashboard), "/admin/")
            .await
            .1,
        "overview"
    );
}

#[tokio::test]
async fn a_scope_is_entered_and_left_by_its_name() {
    let db = Bed::new().await.db;
    crate::shop::stock(&db.scope("../a b")).await.unwrap();
    let app = Router::new().nest_service("/{tenant}", Dashboard::new(db).router());
    let inside = get(&app, "/x/scope?name=..%2Fa+b+").await.1;
    assert_eq!(inside, "in/@~2E~2E~2Fa~20b/overview");
    assert!(get(&app, "/x/scopes").await.1.contains(&inside));
    let tables = get(&app, "/x/in/@~2E~2E~2Fa~20b/tables").await.1;
    assert!(tables.contains("Customer") && tables.contains(r#"href="../../tables""#));
    assert!(
        get(&app, "/x/overview")
            .await
            .1
            .contains("no run, table or cache")
    );
    assert_eq!(
        get(&app, "/x/in/@a/scope?name=%40").await.1,
        "../../in/@a@~40/overview"
    );
}

#[tokio::test]
async fn every_page_names_its_prefix_and_all_its_scopes_even_when_it_fails() {
    let bed = Bed::new().await;
    let app = Dashboard::new(bed.db.scope("acme")).router();
    for (page, status) in [
        ("tables", 200),
        ("table?name=X", 404),
        ("table", 400),
        ("no/such", 404),
        ("drop", 405),
    ] {
        let (given, html) = get(&app, &format!("/in/@eu@~40/{page}")).await;
        let place = html
            .split_once(r#"id="place""#)
            .unwrap()
            .1
            .split_once("</nav>")
            .unwrap()
            .0;
        let text = place
            .split('<')
            .filter_map(|tag| Some(tag.split_once('>')?.1));
        assert_eq!(
            (given.as_u16(), String::from_iter(text)),
            (
                status,
                format!("prefix {}, scope acme / eu / @", bed.prefix)
            )
        );
    }
    assert!(
        get(&app, "/no/such")
            .await
            .1
            .contains(r#"href="../style.css""#)
    );
}

#[tokio::test]
async fn drop_removes_exactly_what_it_names_and_stays_on_its_page() {
    let bed = Bed::new().await;
    let cache = bed
        .db
        .value_cache::<String, f32>("Any", std::time::Duration::from_secs(600));
    for key in ["a/b", "a%2Fb"] {
        cache
            .get_with(key, async { anyhow::Ok(19.99) })
            .await
            .unwrap();
    }
    let app = Dashboard::new(bed.db.clone()).router();
    let drop = async || {
        let (form, own) = (
            Some("name=Any&key=%22a%252Fb%22"),
            [("sec-fetch-site", "same-origin")],
        );
        send(&app, "/drop?after=1-7&trail=", form, &own).await.1
    };
    assert_eq!(
        drop().await,
        "cache?name=Any&dropped=%22a%252Fb%22&after=1-7&trail="
    );
    assert!(drop().await.contains("&gone="));
    assert!(
        get(&app, "/entry?name=Any&key=%22a%25252Fb%22")
            .await
            .1
            .contains(">19.99<")
    );

    bed.db.cache::<Sheep>(Herds).list(5).await.unwrap();
    let element = get(&app, "/entry?name=Sheep&key=+5:3+").await.1;
    assert!(
        element.contains(r#"value="5">Drop the whole list of 5<"#),
        "{element}"
    );
}

#[tokio::test]
async fn a_record_shows_every_field_whole_and_listings_go_both_ways() {
    #[model(index = [])]
    struct Wide {
        id: String,
        text: Option<String>,
    }
    let bed = Bed::new().await;
    let wide = |n: usize| Wide {
        id: "x".repeat(n),
        text: (n == 1).then(|| "y".repeat(30_000)),
    };
    bed.db
        .table()
        .create_many((0..160).map(wide))
        .await
        .unwrap();
    let app = Dashboard::new(bed.db.clone()).router();
    assert!(
        get(&app, "/record?name=Wide&id=+x+")
            .await
            .1
            .contains(&"y".repeat(30_000))
    );
    assert!(
        get(&app, "/record?name=Wide&id=")
            .await
            .1
            .contains(">none<")
    );

    let mut pages = vec![get(&app, "/table?name=Wide").await.1];
    assert!(pages[0].contains("<em>empty</em></a>"));
    while let Some(next) = link(&pages[pages.len() - 1], "next") {
        pages.push(get(&app, &next).await.1);
    }
    assert_eq!((pages.len(), link(&pages[0], "prev")), (4, None));
    for [earlier, later] in pages.array_windows() {
        assert_eq!(get(&app, &link(later, "prev").unwrap()).await.1, *earlier);
    }
}

#[tokio::test]
async fn a_long_input_has_a_way_to_the_rest_and_a_mistyped_filter_keeps_its_form() {
    workflow! { Long(text: String); run Nothing; }
    struct Nothing;
    impl Job for Nothing {
        type Output = ();

        async fn perform(self, _: &JobContext) -> JobResult {
            Ok(())
        }
    }
    let (bed, text) = (Bed::new().await, "r".repeat(30_000));
    let id = bed
        .db
        .start(Long { text: text.clone() })
        .await
        .unwrap()
        .id();
    let (app, whole) = (
        Dashboard::new(bed.db.clone()).router(),
        format!("value?id={id}"),
    );
    let page = get(&app, &format!("/run?id={id}")).await.1;
    assert!(page.contains(&whole) && !page.contains(&text));
    assert!(get(&app, &format!("/{whole}")).await.1.contains(&text));

    let (status, page) = get(&app, "/runs?link=User").await;
    assert!(
        status == 400 && page.contains(r#"name="link" value="User""#),
        "{page}"
    );
}

#[tokio::test]
async fn an_action_must_be_a_post_from_the_same_origin() {
    let (bed, run) = failed_run("north").await;
    let (app, form) = (
        Dashboard::new(bed.db.clone()).router(),
        format!("id={}", run.id()),
    );
    assert_eq!(
        get(&app, &format!("/resume?{form}")).await.0,
        StatusCode::METHOD_NOT_ALLOWED
    );
    let foreign: [&[(&str, &str)]; 4] = [
        &[],
        &[("origin", "http://localhost:8080")],
        &[("origin", "null")],
        &[("sec-fetch-site", "same-site")],
    ];
    for headers in foreign {
        assert_eq!(
            send(&app, "/resume", Some(&form), headers).await.0,
            StatusCode::FORBIDDEN
        );
    }
    assert_eq!(run.status().await.unwrap(), RunStatus::Failed);

    assert_eq!(
        send(
            &app,
            "/resume",
            Some(&form),
            &[("origin", "http://localhost:7070")]
        )
        .await
        .1,
        format!("run?{form}")
    );
    assert_eq!(run.wait().await.unwrap().status, RunStatus::Finished);
    send(
        &app,
        "/drop",
        Some("name=Price&key=1"),
        &[("sec-fetch-site", "same-origin")],
    )
    .await;
    assert_eq!(
        get(&app, "/entry?name=Price&key=1").await.0,
        StatusCode::NOT_FOUND
    );
}

#[tokio::test]
async fn an_unknown_host_or_a_wrong_token_is_refused() {
    let db = Bed::new().await.db;
    let app = Dashboard::new(db.clone()).host("ops.example").router();
    for (host, status) in [
        ("OPS.example:8", 200),
        ("127.0.0.1", 200),
        ("[::1]:7070", 200),
        ("other.example", 421),
        ("localhost.example", 421),
    ] {
        assert_eq!(
            send(&app, "/overview", None, &[("host", host)]).await.0,
            status,
            "{host}"
        );
    }
    let app = Dashboard::new(db).token("secret").router();
    // In Base64, ":secret" and ":secre".
    for (login, status) in [
        ("Basic OnNlY3JldA==", 200),
        ("Basic OnNlY3Jl", 401),
        ("", 401),
    ] {
        assert_eq!(
            send(&app, "/overview", None, &[("authorization", login)])
                .await
                .0,
            status,
            "{login}"
        );
    }
}

#[tokio::test]
async fn a_bad_address_or_a_dead_server_gets_a_page_that_says_so() {
    let mut server = Server::start();
    let app = Dashboard::new(server.connect().await).router();
    let mistakes = [
        ("/run?id=7", 400, "run id"),
        ("/runs?status=done", 400, "run status"),
        ("/runs?workflow=X", 404, "was not found"),
        ("/table?name=X", 404, "was not found"),
        ("/cache?name=X&after=x", 400, "cursor"),
    ];
    for (uri, expected, message) in mistakes {
        let (status, page) = get(&app, uri).await;
        assert!(
            status == expected && page.contains(message),
            "{uri}: {status} {page}"
        );
    }
    server.kill();
    let (status, page) = get(&app, "/overview").await;
    assert!(status == 503 && page.contains("Redis is out of reach"));
}
