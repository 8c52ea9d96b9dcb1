//! Every workflow that the service runs.

use redis_orm::prelude::*;

use crate::outside::Outside;
use crate::{digest, events, import, refunds, reindex, sessions, sla, tenants};

/// One worker serves all tenants, in turns. It also fires their schedules and timers.
pub fn new(db: &Db, outside: Outside) -> Worker {
    Worker::new(db)
        .with_scopes()
        .register::<digest::Digest>(outside.clone())
        .register::<events::Announce>(outside.clone())
        .register::<import::Import>(())
        .register::<refunds::Refund>(outside.clone())
        .register::<reindex::Reindex>(outside.clone())
        .register::<sessions::MailToken>(outside.clone())
        .register::<sla::Escalate>(outside.clone())
        .register::<tenants::Offboard>(outside)
        .around(|job, next| async move {
            let result = next.run().await;
            if let Err(error) = &result {
                // An error may quote what a user typed, so it is printed with escapes.
                eprintln!("{} failed: {:?}", job.name(), error.to_string());
            }
            result
        })
}
