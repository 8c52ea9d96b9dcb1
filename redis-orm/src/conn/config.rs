//! The settings that every connection of a `Db` shares.

use std::time::Duration;

use redis::ConnectionInfo;

use crate::Result;

pub(crate) struct Config {
    pub(crate) timeout: Duration,
    pub(crate) connect_timeout: Duration,
    pub(crate) allow_eviction: bool,
    pub(crate) login: Option<(String, String)>,
    #[cfg(feature = "sentinel")]
    pub(crate) service: Option<String>,
    #[cfg(feature = "tls")]
    pub(crate) certificates: Option<redis::TlsCertificates>,
    #[cfg(all(feature = "temporary", unix))]
    pub(crate) temporary: Option<super::temporary::Temporary>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(5),
            connect_timeout: Duration::from_secs(2),
            allow_eviction: false,
            login: None,
            #[cfg(feature = "sentinel")]
            service: None,
            #[cfg(feature = "tls")]
            certificates: None,
            #[cfg(all(feature = "temporary", unix))]
            temporary: None,
        }
    }
}

impl Config {
    /// `server` with the builder's certificates.
    pub(crate) fn secure(&self, server: ConnectionInfo) -> Result<ConnectionInfo> {
        #[cfg(feature = "tls")]
        {
            if matches!(server.addr(), redis::ConnectionAddr::TcpTls { .. }) {
                // With two providers compiled in, rustls panics unless one is installed.
                // The application's own choice, if it made one, stays.
                #[allow(
                    deprecated,
                    reason = "it lacks post-quantum key exchange, and builds everywhere"
                )]
                let _ = rustls::crypto::ring::default_provider().install_default();
            }
            if let Some(certificates) = self.certificates.clone() {
                return redis::Client::build_with_tls(server, certificates)
                    .map(|client| client.get_connection_info().clone())
                    .map_err(|error| {
                        crate::Error::config(format!("the TLS settings cannot be used: {error}"))
                    });
            }
        }
        Ok(server)
    }

    /// `server` with the builder's login.
    pub(super) fn log_in(&self, server: ConnectionInfo) -> ConnectionInfo {
        let Some((user, password)) = &self.login else {
            return server;
        };
        let settings = server
            .redis_settings()
            .clone()
            .set_username(user)
            .set_password(password);
        server.set_redis_settings(settings)
    }
}

/// `server`'s settings, TLS included, at another address. An empty `host` keeps its own.
#[cfg(any(feature = "cluster", feature = "sentinel"))]
pub(super) fn relocate(server: &ConnectionInfo, host: &str, port: u16) -> ConnectionInfo {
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
