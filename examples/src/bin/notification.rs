//! A workflow of four jobs, with its monitor printed as it runs.

use std::time::Duration;

use redis_orm::prelude::*;

/// The worker's own state, such as pools and clients.
struct App {
    points_per_order: u32,
}

struct ComputeUser {
    id: u64,
    points_per_order: u32,
}

impl Job for ComputeUser {
    type Output = u32;

    async fn perform(self, _: &JobContext) -> JobResult<u32> {
        Ok(orders_of(self.id).len() as u32 * self.points_per_order)
    }
}

#[derive(Debug)]
struct OrderInvalid(u64);

impl std::fmt::Display for OrderInvalid {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "order {} has no address", self.0)
    }
}

impl std::error::Error for OrderInvalid {}

fn orders_of(user: u64) -> Vec<u64> {
    (1..=6).map(|n| user * 100 + n).collect()
}

async fn update(order: u64) -> JobResult {
    tokio::time::sleep(Duration::from_millis(50)).await;
    if order % 100 == 4 {
        return Err(OrderInvalid(order).into());
    }
    Ok(())
}

struct UpdateUser {
    id: u64,
}

impl Job for UpdateUser {
    type Output = ();

    async fn perform(self, cx: &JobContext) -> JobResult {
        let orders = orders_of(self.id);
        cx.total_steps(orders.len() as u64);
        cx.track_each("orders", orders, |order| *order, update)
            .await
    }

    fn recoverable(error: &JobError) -> bool {
        error.is::<OrderInvalid>()
    }
}

struct NotifyUser {
    id: u64,
    score: u32,
}

impl Job for NotifyUser {
    type Output = ();

    async fn perform(self, _: &JobContext) -> JobResult {
        println!("mail to user {}: your score is {}", self.id, self.score);
        Ok(())
    }
}

struct NotifyAdmin;

impl Job for NotifyAdmin {
    type Output = ();

    async fn perform(self, _: &JobContext) -> JobResult {
        println!("mail to the admin: done");
        Ok(())
    }
}

workflow! {
    Notification(user_id: u64) with app: App;
    link User(user_id);

    run ComputeUser { id: user_id, points_per_order: app.points_per_order } as score;
    run UpdateUser { id: user_id };
    run NotifyUser { id: user_id, score } after [score, UpdateUser];
    #[job(queue = "mail", delay = "200ms", retries = 5, timeout = "30s")]
    run NotifyAdmin after [NotifyUser];
}

async fn watch(run: &Run<Notification>) -> anyhow::Result<()> {
    loop {
        let monitor = run.monitor().await?;
        println!("{monitor}");
        if monitor.status.has_ended() {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let db = Db::temporary().await?;
    let run = db.start(Notification { user_id: 10 }).await?;

    let worker = Worker::new(&db).register::<Notification>(App {
        points_per_order: 7,
    });
    let (worked, watched) = tokio::join!(worker.run_until_idle(), watch(&run));
    worked?;
    watched?;

    println!("score: {:?}", run.output(Notification::SCORE).await?);
    for occurrence in run.occurrences(Notification::UPDATE_USER, 0..10).await? {
        println!("passed over: {}", occurrence.message);
    }
    print!("{}", Notification::mermaid());
    Ok(())
}
