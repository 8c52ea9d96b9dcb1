//! Opening a connection, and saying why it cannot be opened.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use redis::aio::{MultiplexedConnection, SendError};
use redis::io::tcp::socket2::TcpKeepalive;
use redis::{
    AsyncConnectionConfig, ConnectionInfo, ErrorKind, ProtocolVersion, PushInfo, RedisError,
    RedisResult,
};

use super::info::too_old;
use crate::base::error::{BoxError, Cause};
use crate::conn::config::Config;
use crate::{Error, Result};

/// Commands that may wait to be written. It is well above what the window lets in.
const QUEUE: usize = 4096;

/// How long a connection is idle before TCP probes it. Load balancers drop idle ones after a few minutes.
const KEEP_ALIVE: Duration = Duration::from_secs(60);

/// A connection that has logged in. It waits for a reply without limit.
pub(in crate::conn) struct Dialed {
    pub(in crate::conn) connection: MultiplexedConnection,
    /// The name that the server's certificate was verified for, if that is not the server's host.
    #[cfg(all(feature = "cluster", feature = "tls"))]
    pub(in crate::conn) tls_name: Option<String>,
}

/// Connects, and logs in as `server` says.
pub(in crate::conn) async fn dial(
    server: ConnectionInfo,
    config: &Config,
    on_push: impl Fn(PushInfo) + Send + Sync + 'static,
) -> Result<Dialed> {
    let address = server.addr().to_string();
    let settings = server
        .redis_settings()
        .clone()
        .set_protocol(ProtocolVersion::RESP3);
    let server = tune(server).set_redis_settings(settings);
    let options = AsyncConnectionConfig::new()
        .set_connection_timeout(Some(config.connect_timeout))
        .set_response_timeout(None)
        .set_pipeline_buffer_size(QUEUE)
        .set_push_sender(Arc::new(move |push| {
            on_push(push);
            Ok::<(), SendError>(())
        }));

    #[cfg(feature = "tls")]
    if let redis::ConnectionAddr::TcpTls { host, port, .. } = server.addr() {
        use crate::conn::config::{relocate, tls};

        let detour = tls::Detours::from_iter([(*port, (host.clone(), *port))]);
        let (options, mut faults) = (options.set_dns_resolver(detour), Vec::new());
        for name in config.tls.names_for(host) {
            let error = match connect(relocate(&server, name, *port), &options).await {
                Ok(connection) => {
                    return Ok(Dialed {
                        connection,
                        #[cfg(feature = "cluster")]
                        tls_name: (name != host).then(|| name.to_owned()),
                    });
                }
                Err(error) => error,
            };
            let fault = tls::certificate_fault(&error).map(ToString::to_string);
            faults.push(fault.ok_or_else(|| unusable(&address, config, error))?);
        }
        return Err(Error::config(format!(
            "TLS with Redis at {address} failed: {}; give the builder's `tls` the authority that signed \
             the server's certificate and any client certificate, and `tls_name` the name on it",
            faults.pop().unwrap_or_default()
        )));
    }
    let connection = connect(server, &options).await;
    Ok(Dialed {
        connection: connection.map_err(|error| unusable(&address, config, error))?,
        #[cfg(all(feature = "cluster", feature = "tls"))]
        tls_name: None,
    })
}

/// `server` with the TCP settings that every connection has. A keep-alive of the user's own stays.
pub(in crate::conn) fn tune(server: ConnectionInfo) -> ConnectionInfo {
    let tcp = server.tcp_settings().clone().set_nodelay(true);
    let keep_alive = tcp.keepalive().cloned();
    let keep_alive = keep_alive.unwrap_or(TcpKeepalive::new().with_time(KEEP_ALIVE));
    server.set_tcp_settings(tcp.set_keepalive(keep_alive))
}

async fn connect(
    server: ConnectionInfo,
    options: &AsyncConnectionConfig,
) -> RedisResult<MultiplexedConnection> {
    let client = redis::Client::open(server)?;
    client
        .get_multiplexed_async_connection_with_config(options)
        .await
}

/// Why a connection could not be set up.
pub(in crate::conn) fn unusable(address: &str, config: &Config, error: RedisError) -> Error {
    let says = |words: &str| error.detail().is_some_and(|text| text.contains(words));
    // A server without `HELLO` echoes the command, password included, so its words are not passed on.
    if error.kind() == ErrorKind::RESP3NotSupported || says("unknown command") {
        return too_old(address, "missing a command that every connection needs");
    }
    if error.kind() == ErrorKind::AuthenticationFailed
        || matches!(error.code(), Some("WRONGPASS" | "NOAUTH"))
    {
        if let Some(login) = &config.login {
            login.was_refused();
        }
        let reason = "refused the login: the user name or password is wrong, missing or expired";
        return match config.has_connected.load(Relaxed) {
            true => unavailable(address, format!("it {reason}")),
            false => Error::config(format!("Redis at {address} {reason}")),
        };
    }
    if says("DB index is out of range")
        || says("not allowed in cluster mode")
        || error.code() == Some("NOPERM")
        || error.kind() == ErrorKind::InvalidClientConfig
    {
        return Error::config(format!("Redis at {address} cannot be used: {error}"));
    }
    unavailable(address, error)
}

pub(in crate::conn) fn unavailable(address: &str, source: impl Into<BoxError>) -> Error {
    Error::Unavailable {
        server: address.to_owned(),
        source: Cause::new(source),
    }
}

pub(in crate::conn) fn indeterminate(address: &str, source: impl Into<BoxError>) -> Error {
    Error::Indeterminate {
        server: address.to_owned(),
        source: Cause::new(source),
    }
}
