//! The pages' totals among many runs and scopes. `REDIS_ORM_CONSOLE_SCOPES=10000` gives the full size, with a million runs.

use std::time::Instant;

use futures_util::{StreamExt, TryStreamExt, stream};
use redis_orm_console::Dashboard;
use redis_orm_console::wording::number;
use testkit::Server;

use crate::desk::{Newsletter, Payout};
use crate::http::{get, send};

#[tokio::test(flavor = "multi_thread")]
async fn totals_are_right_among_many_runs_and_scopes() {
    let scopes =
        std::env::var("REDIS_ORM_CONSOLE_SCOPES").map_or(20, |text| text.parse::<u32>().unwrap());
    let server = Server::start();
    let db = server.connect().await;
    for _ in 0..10 {
        db.start_many((0..scopes * 10).map(|cents| Payout { cents }))
            .await
            .unwrap();
    }
    let start = async |scope| db.scope(scope).start(Payout { cents: 1 }).await.map(drop);
    let starts = stream::iter(0..scopes).map(start).buffer_unordered(64);
    starts.try_collect::<()>().await.unwrap();
    let run = db.start(Newsletter { partners: 1 }).await.unwrap();

    let (here, all) = (number(scopes * 100 + 1), number(scopes * 101 + 1));
    let app = Dashboard::new(server.connect().await).router();
    for (uri, expected) in [
        ("/overview", format!(">{here}<")),
        ("/runs", format!("{here} runs")),
        (&format!("/run?id={}", run.id()), "a worker".to_owned()),
        ("/confirm?act=Delete", format!("Delete {here} runs")),
        ("/schedules", "no schedule".to_owned()),
        ("/limits", "partner-api".to_owned()),
        ("/scopes", "in/@10/overview".to_owned()),
        ("/in/@7/overview", "1 job of Payout".to_owned()),
        ("/runs?all_scopes=true", format!("{all} runs")),
        ("/overview?all_scopes=true", format!(">{all}<")),
    ] {
        let asked = Instant::now();
        let (mut page, answered) = (send(&app, uri, None, &[]).await.1, asked.elapsed());
        if page.contains("data-unanswered") {
            page = get(&app, uri).await.1;
        }
        println!(
            "{uri}: answered in {answered:?}, and whole in {:?}",
            asked.elapsed()
        );
        assert!(page.contains(&expected), "{uri} lacks {expected:?}");
    }
}
