//! Finding the primary through Sentinels.

use std::sync::Arc;

use futures_util::future::select_ok;
use redis::aio::MultiplexedConnection;
use redis::{ConnectionInfo, Msg};

use super::Config;
use super::config::relocate;
use super::link::{Fuse, Link, dial, unavailable, unusable};
use crate::{Error, Result};

#[derive(Clone)]
pub(super) struct Sentinels {
    pub(super) service: String,
    pub(super) seeds: Vec<ConnectionInfo>,
}

impl Sentinels {
    /// Connects to the primary that the quickest Sentinel names.
    pub(super) async fn open_primary(&self, config: &Config, fuse: Arc<Fuse>) -> Result<Link> {
        let asked = self
            .seeds
            .iter()
            .map(|seed| Box::pin(self.ask(seed, config, fuse.clone())));
        let ((sentinel, primary), _) = select_ok(asked).await?;
        let mut link = Link::open(primary, config, fuse).await?;
        if !link.known_info().primary {
            return Err(unavailable(
                &link.address,
                "it is no longer the primary, and a fail-over is under way",
            ));
        }
        link.sentinel = Some(sentinel);
        Ok(link)
    }

    /// Asks one Sentinel for the primary, and has it blow `fuse` at the next fail-over: an old
    /// primary that is still up takes writes for some seconds, and then loses them.
    async fn ask(
        &self,
        seed: &ConnectionInfo,
        config: &Config,
        fuse: Arc<Fuse>,
    ) -> Result<(MultiplexedConnection, ConnectionInfo)> {
        let address = seed.addr().to_string();
        let announcement = format!("{} ", self.service);
        // The URL's database is the primary's; Sentinels have none.
        let sentinel = seed
            .clone()
            .set_redis_settings(seed.redis_settings().clone().set_db(0));
        let mut sentinel = dial(sentinel, config, move |push| {
            if Msg::from_push_info(push).is_some_and(|news| {
                news.get_payload_bytes()
                    .starts_with(announcement.as_bytes())
            }) {
                fuse.blow();
            }
        })
        .await?;
        let primary: Option<(String, u16)> = async {
            sentinel.subscribe("+switch-master").await?;
            redis::cmd("SENTINEL")
                .arg("GET-MASTER-ADDR-BY-NAME")
                .arg(&self.service)
                .query_async(&mut sentinel)
                .await
        }
        .await
        .map_err(|error| match error.code() {
            Some("ERR") => Error::config(format!("{address} is not a Sentinel")),
            _ => unusable(&address, error),
        })?;
        let (host, port) = primary.ok_or_else(|| {
            Error::config(format!(
                "the Sentinel at {address} knows no service {:?}",
                self.service
            ))
        })?;
        Ok((sentinel, relocate(seed, &host, port)))
    }
}
