//! A connection for the user's own commands.

#[cfg(feature = "cluster")]
mod cluster;

use std::fmt;
use std::io;

use redis::aio::ConnectionLike;
use redis::{Cmd, Pipeline, RedisError, RedisFuture, RedisResult, Value};

use super::Redis;
use crate::conn::link::Link;
use crate::conn::topology::{Location, Topology};

/// A `redis` crate connection, from [`Db::connection`](crate::Db::connection). It connects at its
/// first command, and again after an outage. It speaks RESP3 and has the `Db`'s time-out.
///
/// On a cluster it is that crate's cluster client, which may send a command again after a dropped
/// connection. There, use it only for commands that are safe to repeat.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// use redis_orm::redis::AsyncTypedCommands;
///
/// let db = redis_orm::Db::temporary().await?;
/// let mut connection = db.connection();
/// assert_eq!(connection.incr("visits", 1).await?, 1);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Connection {
    redis: Redis,
    #[cfg(feature = "cluster")]
    cluster: std::sync::Arc<cluster::ClusterClient>,
}

/// What to send: one command, or a pipeline with the replies to skip and to keep.
enum Work<'a> {
    One(&'a Cmd),
    Many(&'a Pipeline, usize, usize),
}

impl Work<'_> {
    async fn on(self, connection: &mut (impl ConnectionLike + Send)) -> RedisResult<Vec<Value>> {
        match self {
            Self::One(cmd) => Ok(vec![connection.req_packed_command(cmd).await?]),
            Self::Many(pipeline, offset, count) => {
                connection
                    .req_packed_commands(pipeline, offset, count)
                    .await
            }
        }
    }
}

impl Connection {
    pub(crate) fn new(redis: &Redis) -> Self {
        Self {
            redis: redis.independent(),
            #[cfg(feature = "cluster")]
            cluster: Default::default(),
        }
    }

    async fn send(&self, work: Work<'_>) -> RedisResult<Vec<Value>> {
        match &self.redis.0.topology {
            Topology::One(node) => {
                let link = node
                    .link(false)
                    .await
                    .map_err(|error| RedisError::from(io::Error::other(error)))?;
                let mut connection = link.connection.clone();
                connection.set_response_timeout(self.redis.0.config.timeout);
                let replies = work.on(&mut connection).await;
                close_if_useless(&link, &replies);
                replies
            }
            #[cfg(feature = "cluster")]
            Topology::Cluster(cluster) => {
                let mut connection = self.cluster.connection(&self.redis, &cluster.seeds).await?;
                let replies = work.on(&mut connection).await;
                // The cluster may now have other primaries than the client was made for.
                replies.inspect_err(|_| self.redis.0.topology.refresh_soon())
            }
        }
    }
}

/// Closes a connection that has gone silent, leads to a demoted primary or is no longer logged in.
fn close_if_useless(link: &Link, replies: &RedisResult<Vec<Value>>) {
    let demoted = |reply: &Value| matches!(reply, Value::ServerError(answer) if matches!(answer.code(), "READONLY" | "NOAUTH"));
    if replies
        .as_ref()
        .map_or_else(RedisError::is_io_error, |replies| {
            replies.iter().any(demoted)
        })
    {
        link.status.close();
    }
}

impl ConnectionLike for Connection {
    fn req_packed_command<'a>(&'a mut self, cmd: &'a Cmd) -> RedisFuture<'a, Value> {
        Box::pin(async { Ok(self.send(Work::One(cmd)).await?.pop().unwrap_or_default()) })
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        pipeline: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        Box::pin(self.send(Work::Many(pipeline, offset, count)))
    }

    fn get_db(&self) -> i64 {
        match &self.redis.0.topology.primaries()[0].location {
            Location::At(server) => server.redis_settings().db(),
            #[cfg(feature = "sentinel")]
            Location::Sentinels(sentinels) => sentinels.seeds[0].redis_settings().db(),
        }
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Connection").field(&self.redis).finish()
    }
}
