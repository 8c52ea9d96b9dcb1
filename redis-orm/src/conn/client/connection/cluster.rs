//! The `redis` crate's cluster client, which knows how to route every command.

use std::io;

use redis::cluster_async::ClusterConnection;
use redis::{ConnectionInfo, RedisResult};
use tokio::sync::Mutex;

use crate::conn::client::Redis;
use crate::conn::config::Credentials;
use crate::conn::link::tune;

/// That client keeps the login and the addresses that it was made with, so it is made again when they change.
#[derive(Default)]
pub(super) struct ClusterClient(Mutex<Option<Made>>);

struct Made {
    connection: ClusterConnection,
    credentials: Option<Credentials>,
    primaries: String,
}

impl ClusterClient {
    pub(super) async fn connection(
        &self,
        redis: &Redis,
        seeds: &[ConnectionInfo],
    ) -> RedisResult<ClusterConnection> {
        let config = &redis.0.config;
        let credentials = config
            .credentials()
            .await
            .map_err(|error| io::Error::other(error.to_string()))?;
        let (mut made, primaries) = (self.0.lock().await, redis.to_string());
        let is_current =
            |made: &&Made| made.primaries == primaries && made.credentials == credentials;
        if let Some(made) = made.as_ref().filter(is_current) {
            return Ok(made.connection.clone());
        }
        let log_in = |seed: &ConnectionInfo| {
            credentials
                .iter()
                .fold(seed.clone(), |seed, login| login.apply(seed))
        };
        let builder = redis::cluster::ClusterClient::builder(seeds.iter().map(log_in))
            .use_protocol(redis::ProtocolVersion::RESP3)
            .tcp_settings(tune(seeds[0].clone()).tcp_settings().clone())
            .connection_timeout(config.connect_timeout)
            .response_timeout(config.timeout);
        #[cfg(feature = "tls")]
        let builder = secure(builder, redis, &seeds[0]).await;
        let connection = builder.build()?.get_async_connection().await?;
        let made = made.insert(Made {
            connection,
            credentials,
            primaries,
        });
        Ok(made.connection.clone())
    }
}

/// Gives the client our certificates, and has it verify each primary for the name that our own connections do.
#[cfg(feature = "tls")]
async fn secure(
    builder: redis::cluster::ClusterClientBuilder,
    redis: &Redis,
    seed: &ConnectionInfo,
) -> redis::cluster::ClusterClientBuilder {
    use redis::ConnectionAddr::TcpTls;
    use redis::cluster::NodeAddress;

    use crate::conn::config::tls::Detours;
    use crate::conn::topology::Location;

    let (mut names, mut detours) = (std::collections::HashMap::new(), Vec::new());
    // The made-up ports, from 1, tell apart primaries that have the same name and the same port.
    for (made_up_port, node) in (1..).zip(redis.0.topology.primaries()) {
        if let Location::At(server) = &node.location
            && let TcpTls { host, port, .. } = server.addr()
            && let Some(name) = node
                .link(false)
                .await
                .ok()
                .and_then(|link| link.tls_name.clone())
        {
            names.insert(
                NodeAddress::new(host.as_str(), *port),
                NodeAddress::new(name, made_up_port),
            );
            detours.push((made_up_port, (host.clone(), *port)));
        }
    }
    let builder = builder
        .node_address_map(names)
        .async_dns_resolver(Detours::from_iter(detours));
    // Giving it certificates would otherwise undo `#insecure`.
    let builder = match seed.addr() {
        TcpTls { insecure: true, .. } => builder.tls(redis::TlsMode::Insecure),
        _ => builder,
    };
    match redis.0.config.tls.certificates.clone() {
        Some(certificates) => builder.certs(certificates),
        None => builder,
    }
}
