//! The library reports its jobs, queues, caches and calls to whichever recorder is installed.

use std::time::Duration;

use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};

/// Installs a recorder for Prometheus. The handle renders the page that Prometheus reads.
pub fn install() -> anyhow::Result<PrometheusHandle> {
    let handle = PrometheusBuilder::new().install_recorder()?;
    let recorder = handle.clone();
    // The recorder holds every sample of a histogram in memory until its upkeep runs.
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            recorder.run_upkeep();
        }
    });
    Ok(handle)
}
