//! A connection for the user's own commands.

use std::fmt;
use std::io;

use redis::aio::ConnectionLike;
use redis::{Cmd, Pipeline, RedisError, RedisFuture, RedisResult, Value};

use super::Redis;
use super::link::Link;
use super::node::Location;
use super::topology::Topology;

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
    cluster: std::sync::Arc<tokio::sync::OnceCell<redis::cluster_async::ClusterConnection>>,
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
                let replies = work.on(&mut link.connection.clone()).await;
                close_if_useless(&link, &replies);
                replies
            }
            #[cfg(feature = "cluster")]
            Topology::Cluster(cluster) => {
                let connect = || self.connect_to_cluster(&cluster.seeds);
                work.on(&mut self.cluster.get_or_try_init(connect).await?.clone())
                    .await
            }
        }
    }

    /// The client crate's own cluster connection, which knows how to route every command.
    #[cfg(feature = "cluster")]
    async fn connect_to_cluster(
        &self,
        seeds: &[redis::ConnectionInfo],
    ) -> RedisResult<redis::cluster_async::ClusterConnection> {
        let config = &self.redis.0.config;
        let builder = redis::cluster::ClusterClient::builder(
            seeds.iter().map(|seed| config.log_in(seed.clone())),
        )
        .use_protocol(redis::ProtocolVersion::RESP3)
        .connection_timeout(config.connect_timeout)
        .response_timeout(config.timeout);
        #[cfg(feature = "tls")]
        let builder = config
            .certificates
            .iter()
            .cloned()
            .fold(builder, redis::cluster::ClusterClientBuilder::certs);
        builder.build()?.get_async_connection().await
    }
}

/// Closes a connection that has gone silent or leads to a demoted primary.
fn close_if_useless(link: &Link, replies: &RedisResult<Vec<Value>>) {
    let demoted =
        |reply: &Value| matches!(reply, Value::ServerError(answer) if answer.code() == "READONLY");
    if replies
        .as_ref()
        .map_or_else(RedisError::is_io_error, |replies| {
            replies.iter().any(demoted)
        })
    {
        link.fuse.blow();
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
