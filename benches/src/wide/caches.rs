//! Caches with large values, batches and lists.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::Stopwatch;
use crate::cache::record::{Made, Member, Members, NearUser, User};

pub async fn run(watch: &Stopwatch<'_>) -> Result<()> {
    let db = watch.server.connect().await;
    let near = db.cache::<NearUser>(Made);
    let mut resident = Vec::new();
    for start in (0..500_000).step_by(1000) {
        for _ in 0..2 {
            near.get_many(start..start + 1000).await?;
        }
        resident.extend(memory_stats::memory_stats().map(|usage| usage.physical_mem as f64 / 1e6));
    }
    println!(
        "with near = 10,000, the process holds {:.0} MB after 50,000 keys and {:.0} MB after 500,000",
        resident[49], resident[499]
    );
    near.clear().await?;

    let users = db.cache::<User>(Made);
    for what in ["get_many of 10,000 misses", "get_many of 10,000 hits"] {
        ensure!(watch.time(what, users.get_many(0..10_000)).await?.len() == 10_000);
    }
    let rows: Vec<_> = (0..10_000).map(User::new).collect();
    watch
        .time(
            "save_many of 10,000",
            users.save_many_with(&rows, async { Ok(rows.clone()) }),
        )
        .await?;
    watch.time("clear of 10,000", users.clear()).await?;

    let texts = db.value_cache::<u8, String>("texts", Duration::from_secs(600));
    for (key, megabytes) in [(1, 1), (2, 2)] {
        let text = "x".repeat(megabytes * 1_000_000);
        for what in ["miss", "hit"] {
            let get = texts.get_with(&key, async { anyhow::Ok(text.clone()) });
            ensure!(
                *watch
                    .time(&format!("a {what} of {megabytes} MB"), get)
                    .await?
                    == text
            );
        }
    }

    for (length, label) in [(10, "10"), (100_000, "100,000")] {
        let members = db
            .scope(length)
            .cache::<Member>(Members::with(length).await?);
        for what in ["miss", "hit"] {
            ensure!(
                watch
                    .time(&format!("a list of {label}, {what}"), members.list(0))
                    .await?
                    .len()
                    == length as usize
            );
        }
        members.next_id(0).await?;
        let add = async {
            for _ in 0..1000 {
                members
                    .create(Member {
                        status: 0,
                        ..Member::new(members.next_id(0).await?)
                    })
                    .await?;
            }
            anyhow::Ok(())
        };
        watch
            .time(
                &format!("1,000 next_id and create in a list of {label}"),
                add,
            )
            .await?;
        watch
            .time("its invalidate_list", members.invalidate_list(0))
            .await?;
    }
    Ok(())
}
