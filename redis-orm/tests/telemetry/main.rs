//! The features `metrics` and `opentelemetry`, through real exporters.

mod metrics;
mod traces;

use redis_orm::Worker;

async fn drain(worker: Worker) {
    testkit::within("the worker is idle", worker.skip_delays().run_until_idle())
        .await
        .unwrap();
}
