//! More of the workload: a refund that waits for approval and pays through children, a limit, retries and a schedule.

use std::time::Duration;

use redis_orm::prelude::*;

#[job]
pub async fn transfer(cents: u32) -> JobResult<u32> {
    Ok(cents)
}

/// It meets one recoverable error, and the odd partners do not answer.
struct Notify(u32);

impl Job for Notify {
    type Output = ();

    async fn perform(self, cx: &JobContext) -> JobResult {
        let greeting = async { JobResult::<()>::Err(JobError::msg("no name is on file")) };
        cx.track("greeting", greeting).await?;
        anyhow::ensure!(
            self.0.is_multiple_of(2),
            "partner {} does not answer",
            self.0
        );
        Ok(())
    }

    fn recoverable(_: &JobError) -> bool {
        true
    }
}

workflow! {
    pub Payout(cents: u32);
    run Transfer { cents } as paid;
    output paid;
}

workflow! {
    pub Refund(order: u32);
    link Order(order);

    wait u32 as approved timeout "3d";
    start Payout { cents } as payouts after approved for cents in [approved.unwrap_or(0), 100];
}

workflow! {
    pub Newsletter(partners: u32);

    #[job(queue = "partners", backoff = "10m", limit(name = "partner-api", key = partner / 100, rate = "6/h"))]
    run Notify(partner) as notify_every_partner_of_the_new_price_list for partner in 0..partners;
}

pub async fn schedule(db: &Db) -> redis_orm::Result<()> {
    let hourly = db.schedule("float", Payout { cents: 500 });
    hourly.every(Duration::from_secs(3600)).await.map(drop)
}

pub fn worker(db: &Db) -> Worker {
    Worker::new(db)
        .register::<Refund>(())
        .register::<Payout>(())
        .register::<Newsletter>(())
}
