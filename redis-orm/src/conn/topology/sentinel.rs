//! Finding the primary through Sentinels.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_ok;
use redis::aio::MultiplexedConnection;
use redis::{ConnectionInfo, Msg};

use crate::conn::config::Config;
use crate::conn::config::relocate;
use crate::conn::link::{Link, Status, Unanswered, dial, unavailable, unusable};
use crate::{Error, Result};

/// How often the Sentinel that would announce a fail-over is checked.
const HEARTBEAT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(in crate::conn) struct Sentinels {
    pub(in crate::conn) service: String,
    pub(in crate::conn) seeds: Vec<ConnectionInfo>,
}

impl Sentinels {
    /// Connects to the primary that the quickest Sentinel names.
    pub(in crate::conn) async fn open_primary(
        &self,
        config: &Arc<Config>,
        status: Arc<Status>,
        unanswered: Arc<Unanswered>,
    ) -> Result<Arc<Link>> {
        let (sentinel, primary) = self.ask_all(config, &status).await?;
        let link = Link::open(primary, config, status.clone(), unanswered).await?;
        if !link.known_info().primary {
            return Err(unavailable(
                &link.address,
                "it is no longer the primary, and a fail-over is under way",
            ));
        }
        tokio::spawn(self.clone().keep_listening(
            sentinel,
            link.address.clone(),
            config.clone(),
            status,
        ));
        Ok(link)
    }

    /// Keeps some Sentinel at hand for as long as the connection to `primary` lasts.
    async fn keep_listening(
        self,
        mut sentinel: MultiplexedConnection,
        primary: String,
        config: Arc<Config>,
        status: Arc<Status>,
    ) {
        while !status.is_closed() {
            if redis::cmd("PING").exec_async(&mut sentinel).await.is_err()
                && let Ok((other, named)) = self.ask_all(&config, &status).await
            {
                sentinel = other;
                if named.addr().to_string() != primary {
                    status.close();
                }
            }
            tokio::time::sleep(HEARTBEAT).await;
        }
    }

    async fn ask_all(
        &self,
        config: &Config,
        status: &Arc<Status>,
    ) -> Result<(MultiplexedConnection, ConnectionInfo)> {
        let asked = self
            .seeds
            .iter()
            .map(|seed| Box::pin(self.ask(seed, config, status.clone())));
        Ok(select_ok(asked).await?.0)
    }

    /// Asks one Sentinel for the primary, and has it close `status` at the next fail-over: an old
    /// primary that is still up takes writes for some seconds, and then loses them.
    async fn ask(
        &self,
        seed: &ConnectionInfo,
        config: &Config,
        status: Arc<Status>,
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
                status.close();
            }
        })
        .await?
        .connection;
        sentinel.set_response_timeout(config.timeout);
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
            _ => unusable(&address, config, error),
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
