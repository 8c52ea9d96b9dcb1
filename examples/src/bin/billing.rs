//! A billing run that charges 50,000 customers, a few of whom fail, and then sends a summary.

use anyhow::anyhow;
use redis_orm::prelude::*;

const CUSTOMERS: u32 = 50_000;

struct ListCustomers;

impl Job for ListCustomers {
    type Output = Vec<u32>;

    async fn perform(self, _: &JobContext) -> JobResult<Vec<u32>> {
        Ok((1..=CUSTOMERS).collect())
    }
}

struct Charge {
    customer: u32,
}

impl Job for Charge {
    /// In cents.
    type Output = u64;

    async fn perform(self, cx: &JobContext) -> JobResult<u64> {
        // A real charge would give `cx.idempotency_key()` to the payment service.
        match self.customer % 10_000 {
            0 => Err(fatal(anyhow!("the card was declined"))),
            1 if cx.attempt() == 1 => Err(anyhow!("the payment service is busy")),
            _ => Ok(999),
        }
    }
}

struct SendSummary {
    month: String,
    charges: Vec<Result<u64, JobFailure>>,
}

impl Job for SendSummary {
    type Output = String;

    async fn perform(self, _: &JobContext) -> JobResult<String> {
        let (paid, cents) = (
            self.charges.iter().flatten().count(),
            self.charges.iter().flatten().sum::<u64>(),
        );
        let failed = self.charges.len() - paid;
        Ok(format!(
            "{}: {paid} paid ${}.{:02}, and {failed} did not",
            self.month,
            cents / 100,
            cents % 100
        ))
    }
}

workflow! {
    #[workflow(ttl = "90d")]
    Billing(month: String);

    run ListCustomers as customers;
    #[job(allow_failure, backoff = "100ms")]
    run Charge { customer } as charges after customers for customer in customers;
    run SendSummary { month, charges } as summary after charges;
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let db = Db::temporary().await?;

    // However many schedulers ask, a month is billed once.
    let month = "2027-01";
    let run = db
        .start_once(
            month,
            Billing {
                month: month.to_owned(),
            },
        )
        .await?;

    Worker::new(&db)
        .register::<Billing>(())
        .concurrency(200)
        .run_until_idle()
        .await?;

    println!("{}", run.wait().await?);
    for failed in run.failed_items(Billing::CHARGES, 0..10).await? {
        let reason = failed.job.errors.last().map_or("", |error| &error.message);
        println!("customer {}: {reason}", failed.item);
    }
    println!(
        "{}",
        run.output(Billing::SUMMARY).await?.unwrap_or_default()
    );
    Ok(())
}
