//! Which certificates are trusted, and for which names.

use std::collections::HashMap;
use std::error::Error as _;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use redis::io::AsyncDNSResolver;
use redis::{ConnectionAddr, ConnectionInfo, RedisError, RedisFuture, TlsCertificates};

use crate::{Error, Result};

#[derive(Default)]
pub(crate) struct Tls {
    pub(crate) certificates: Option<TlsCertificates>,
    /// The one name that every server's certificate must have, if the user has set it.
    pub(crate) name: Option<String>,
    /// The host of the user's URL.
    given_host: Option<String>,
}

impl Tls {
    /// Gives one of the user's servers with the builder's certificates. The URL's comes first.
    pub(crate) fn secure(&mut self, server: ConnectionInfo) -> Result<ConnectionInfo> {
        if let ConnectionAddr::TcpTls { host, .. } = server.addr() {
            self.given_host.get_or_insert_with(|| host.clone());
            // With two providers compiled in, rustls panics unless one is installed.
            // The application's own choice, if it made one, stays.
            #[allow(
                deprecated,
                reason = "it lacks post-quantum key exchange, and builds everywhere"
            )]
            let _ = rustls::crypto::ring::default_provider().install_default();
        } else if self.name.is_some() {
            return Err(Error::config("`tls_name` needs a `rediss://` URL"));
        }
        let Some(certificates) = self.certificates.clone() else {
            return Ok(server);
        };
        redis::Client::build_with_tls(server, certificates)
            .map(|client| client.get_connection_info().clone())
            .map_err(|error| Error::config(format!("the TLS settings cannot be used: {error}")))
    }

    /// The names of which the certificate of the server at `host` must have one. A cluster or a Sentinel
    /// often announces IP addresses, while the certificate has only the name that users are given.
    pub(in crate::conn) fn names_for<'a>(&'a self, host: &'a str) -> Vec<&'a str> {
        match (&self.name, &self.given_host) {
            (Some(name), _) => vec![name],
            (None, Some(given)) if given != host => vec![host, given],
            _ => vec![host],
        }
    }
}

/// The `redis` crate checks a certificate against the host that it is told to connect to. So it is told
/// the name on the certificate, and this leads it from there, by the port, to the server's real address.
#[derive(Clone, Default)]
pub(in crate::conn) struct Detours(Arc<HashMap<u16, (String, u16)>>);

impl FromIterator<(u16, (String, u16))> for Detours {
    fn from_iter<I: IntoIterator<Item = (u16, (String, u16))>>(detours: I) -> Self {
        Self(Arc::new(detours.into_iter().collect()))
    }
}

impl AsyncDNSResolver for Detours {
    fn resolve<'a, 'b: 'a>(
        &'a self,
        host: &'b str,
        port: u16,
    ) -> RedisFuture<'a, Box<dyn Iterator<Item = SocketAddr> + Send + 'a>> {
        let real = self.0.get(&port).cloned();
        let real = real.unwrap_or_else(|| (host.to_owned(), port));
        Box::pin(async { Ok(Box::new(tokio::net::lookup_host(real).await?) as _) })
    }
}

/// What was wrong with the server's certificate or with ours, if that is why a connection failed.
pub(in crate::conn) fn certificate_fault(error: &RedisError) -> Option<&rustls::Error> {
    use rustls::AlertDescription::{
        BadCertificate, CertificateExpired, CertificateRequired, UnknownCA,
    };

    let cause: &Arc<dyn std::error::Error + Send + Sync> = error.source()?.downcast_ref()?;
    let fault = cause
        .downcast_ref::<io::Error>()?
        .get_ref()?
        .downcast_ref()?;
    matches!(
        fault,
        &rustls::Error::InvalidCertificate(_)
            | rustls::Error::AlertReceived(
                BadCertificate | CertificateExpired | CertificateRequired | UnknownCA
            )
    )
    .then_some(fault)
}
