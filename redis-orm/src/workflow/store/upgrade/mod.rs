//! Upgrading runs of format 1. The rest of the engine knows only format 2.
//!
//! The root's keys are valid as they stand, so only their layout changes. A scope had partitions of its own,
//! whose keys are moved into one of the root's. While that goes on the catalogue's layout starts with `1+`.
//! Every step is safe to repeat, so any program finishes what another began.

mod copy;
mod old_keys;

use futures_util::future::try_join_all;
use redis::Cmd;

use super::handle::{FORMAT, Store, read_field};
use super::keys::Keys;
use crate::base::key::glob;
use crate::conn::{Redis, Request, Script, script};
use crate::{Error, Result};

script! {
    static FENCE = Script::tidies("workflow/store/upgrade/fence.lua").deriving_keys();
}

/// The field of a catalogue which says that no scope inside it is of format 1.
const SCOPES_UPGRADED: &str = "scopes_upgraded";

/// The layout of the root's catalogue, once that is upgraded.
pub(super) async fn root_layout(redis: &Redis, keys: &Keys) -> Result<Option<String>> {
    let catalogue = keys.root_catalogue();
    let layout = read_field(redis, &catalogue, "layout").await?;
    let Some(partitions) = layout.as_deref().and_then(old_partitions) else {
        return Ok(layout);
    };
    let layout = format!("{FORMAT}/{partitions}");
    refuse_if_old_workers_serve_scopes(redis, keys).await?;
    fence_all(redis, &catalogue, partitions, &layout).await?;
    fence(redis, &catalogue, &layout).await?;
    Ok(Some(layout))
}

/// The layout of a scope's catalogue, once that is upgraded.
pub(super) async fn scope_layout(store: &Store) -> Result<Option<String>> {
    let layout = read_field(store.redis(), store.catalogue(), "layout").await?;
    if layout.as_deref().and_then(old_partitions).is_none() {
        return Ok(layout);
    }
    // It may take longer than any one caller waits, so it goes on without them.
    let upgrade = tokio::spawn(upgrade_scope(store.clone()));
    upgrade.await.map_err(Error::server)??;
    Ok(Some(store.layout().to_owned()))
}

async fn upgrade_scope(store: Store) -> Result<()> {
    let (redis, catalogue, _alone) = (
        store.redis(),
        store.catalogue(),
        store.upgrading().lock().await,
    );
    let layout = read_field(redis, catalogue, "layout").await?;
    let Some(partitions) = layout.as_deref().and_then(old_partitions) else {
        return Ok(());
    };
    fence_all(redis, catalogue, partitions, store.layout()).await?;
    store.fix_layout().await?;
    copy::move_runs(&store, &old_stems(catalogue, partitions)).await?;
    fence(redis, catalogue, store.layout()).await
}

/// Looks at every scope before anything is changed, so that a deployment which is still in use is not left half upgraded.
async fn refuse_if_old_workers_serve_scopes(redis: &Redis, keys: &Keys) -> Result<()> {
    let head = glob(keys.root_catalogue().trim_end_matches("w}"));
    let mut scan = redis.scan(head + "/*:w}:workers:until");
    while let Some(keys) = scan.next_page().await? {
        for catalogue in keys
            .iter()
            .filter_map(|key| key.strip_suffix(":workers:until"))
        {
            fence(redis, catalogue, "").await?;
        }
    }
    Ok(())
}

impl Store {
    /// Upgrades every scope inside this one, since a worker finds no runs of format 1. Only the first call scans.
    pub(crate) async fn upgrade_nested(&self) -> Result<()> {
        if read_field(self.redis(), self.catalogue(), SCOPES_UPGRADED)
            .await?
            .is_some()
        {
            return Ok(());
        }
        refuse_if_old_workers_serve_scopes(self.redis(), self.keys()).await?;
        for scope in self.nested_scopes().await? {
            Self::open(&scope).await?;
        }
        self.redis()
            .send(Request::write(Cmd::hset(
                self.catalogue(),
                SCOPES_UPGRADED,
                1,
            )))
            .await
    }
}

/// The number of partitions, if the layout is of format 1 or is being upgraded.
fn old_partitions(layout: &str) -> Option<u8> {
    layout
        .strip_prefix("1/")
        .or(layout.strip_prefix("1+/"))?
        .parse()
        .ok()
}

fn old_stems(catalogue: &str, partitions: u8) -> Vec<String> {
    let tag = catalogue.trim_end_matches('}');
    Vec::from_iter((0..partitions).map(|partition| format!("{tag}:{partition}}}")))
}

/// Shuts programs of format 1 out of a catalogue, and then out of its partitions.
async fn fence_all(redis: &Redis, catalogue: &str, partitions: u8, layout: &str) -> Result<()> {
    fence(redis, catalogue, &format!("1+/{partitions}")).await?;
    let stems = old_stems(catalogue, partitions);
    try_join_all(stems.iter().map(|stem| fence(redis, stem, layout)))
        .await
        .map(drop)
}

async fn fence(redis: &Redis, key: &str, layout: &str) -> Result<()> {
    match redis.script(&FENCE, [key]).arg(layout).run::<u64>().await? {
        0 => Ok(()),
        alive => Err(Error::Refused {
            reason: format!(
                "the runs under {key} must be upgraded, and workers of redis-orm 0.1 still serve them ({alive} alive); \
                 stop those workers first"
            ),
        }),
    }
}
