//! The settings that every connection of a `Db` shares.

mod login;
#[cfg(all(feature = "temporary", unix))]
pub(crate) mod temporary;
#[cfg(feature = "tls")]
pub(super) mod tls;

use std::sync::atomic::AtomicBool;
use std::time::Duration;

pub use login::Credentials;
pub(crate) use login::Login;

use crate::base::error::Cause;

pub(crate) struct Config {
    pub(crate) timeout: Duration,
    pub(crate) connect_timeout: Duration,
    pub(crate) allow_eviction: bool,
    /// The `maxmemory-policy` of a server that does not report one.
    pub(crate) eviction_policy: Option<String>,
    /// How many replicas must have a write before it is acknowledged.
    pub(crate) replicas: usize,
    /// It takes the place of the URL's, for the data servers.
    pub(crate) login: Option<Login>,
    /// Set once the `Db` has connected. From then on a refused login is an outage, and not a mistake in the settings.
    pub(crate) has_connected: AtomicBool,
    #[cfg(feature = "sentinel")]
    pub(crate) service: Option<String>,
    #[cfg(feature = "tls")]
    pub(crate) tls: tls::Tls,
    #[cfg(all(feature = "temporary", unix))]
    pub(crate) temporary: Option<temporary::Temporary>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(5),
            connect_timeout: Duration::from_secs(2),
            allow_eviction: false,
            eviction_policy: None,
            replicas: 0,
            login: None,
            has_connected: AtomicBool::new(false),
            #[cfg(feature = "sentinel")]
            service: None,
            #[cfg(feature = "tls")]
            tls: tls::Tls::default(),
            #[cfg(all(feature = "temporary", unix))]
            temporary: None,
        }
    }
}

impl Config {
    /// The login to use now, if the builder has one.
    pub(super) async fn credentials(&self) -> Result<Option<Credentials>, Cause> {
        match &self.login {
            Some(login) => login.current(self.timeout).await.map(Some),
            None => Ok(None),
        }
    }
}

/// `server`'s settings, TLS included, at another address. An empty `host` keeps its own.
#[cfg(any(feature = "cluster", feature = "sentinel", feature = "tls"))]
pub(super) fn relocate(
    server: &redis::ConnectionInfo,
    host: &str,
    port: u16,
) -> redis::ConnectionInfo {
    use redis::ConnectionAddr::{Tcp, TcpTls};

    let mut address = server.addr().clone();
    match &mut address {
        Tcp(own_host, own_port)
        | TcpTls {
            host: own_host,
            port: own_port,
            ..
        } => {
            if !host.is_empty() {
                host.clone_into(own_host);
            }
            *own_port = port;
        }
        _ => address = Tcp(host.to_owned(), port),
    }
    server.clone().set_addr(address)
}
