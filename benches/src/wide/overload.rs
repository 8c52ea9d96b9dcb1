//! Ever more callers that loop on `create`, far past what the server can take.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use redis_orm::Error;
use testkit::Server;
use tokio::task::JoinSet;

use crate::model::person::{fresh, person};

const LENGTH: Duration = Duration::from_secs(8);

#[derive(Default)]
struct Counts {
    begun: AtomicUsize,
    done: AtomicUsize,
    refused: AtomicUsize,
    in_doubt: AtomicUsize,
}

pub async fn run(server: &Server) -> Result<()> {
    println!("\n callers  creates/s   refused  in doubt  client MB");
    for callers in [128, 5_000, 50_000, 300_000] {
        let (people, counts) = (fresh(server).await, Arc::new(Counts::default()));
        let (started, mut tasks) = (Instant::now(), JoinSet::new());
        for _ in 0..callers {
            let (people, counts) = (people.clone(), counts.clone());
            tasks.spawn(async move {
                while started.elapsed() < LENGTH {
                    let count = match people
                        .create(person(counts.begun.fetch_add(1, Relaxed)))
                        .await
                    {
                        Ok(_) => &counts.done,
                        Err(Error::Unavailable { .. }) => &counts.refused,
                        Err(Error::Indeterminate { .. }) => &counts.in_doubt,
                        Err(error) => bail!(error),
                    };
                    count.fetch_add(1, Relaxed);
                }
                Ok(())
            });
        }
        tokio::time::sleep(LENGTH).await;
        let bytes = memory_stats::memory_stats().map_or(0, |usage| usage.physical_mem);
        tasks.join_all().await.into_iter().collect::<Result<()>>()?;
        let [done, refused, in_doubt] =
            [&counts.done, &counts.refused, &counts.in_doubt].map(|count| count.load(Relaxed));
        let rate = done as f64 / started.elapsed().as_secs_f64();
        ensure!((done..=done + in_doubt).contains(&people.count().await?));
        println!(
            "{callers:8}{rate:11.0}{refused:10}{in_doubt:10}{:11}",
            bytes / 1_000_000
        );
    }
    Ok(())
}
