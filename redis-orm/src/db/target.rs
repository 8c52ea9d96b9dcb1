//! Where a [`Db`](crate::Db) connects.

use std::fmt;

use redis::{ConnectionInfo, IntoConnectionInfo};

use crate::{Error, Result};

/// Where to connect: a URL, or a `redis::Client` whose address and settings are used.
#[derive(Clone)]
pub struct Target(Result<ConnectionInfo>);

/// The servers of a URL and its seeds. A seed has the URL's database, and its login unless it has one.
pub(crate) fn resolve(targets: Vec<Target>) -> Result<Vec<ConnectionInfo>> {
    let servers = targets.into_iter().map(|target| target.0);
    let servers = servers.collect::<Result<Vec<_>>>()?;
    let first = servers[0].redis_settings().clone();
    let inherit = |server: ConnectionInfo| {
        let own = server.redis_settings();
        if own.db() != 0 && own.db() != first.db() {
            return Err(Error::config(format!(
                "the seed {} names database {}, and the URL database {}",
                server.addr(),
                own.db(),
                first.db()
            )));
        }
        let settings = match own.password() {
            Some(_) => own.clone().set_db(first.db()),
            None => first.clone(),
        };
        Ok(server.set_redis_settings(settings))
    };
    servers.into_iter().map(inherit).collect()
}

/// The message never quotes the URL, which may hold a password.
fn parse(url: &str) -> Result<ConnectionInfo> {
    if (url.starts_with("rediss:") || url.starts_with("valkeys:")) && !cfg!(feature = "tls") {
        return Err(Error::config(
            "a TLS URL needs the `tls` feature of redis-orm",
        ));
    }
    let fault = match url.into_connection_info() {
        Ok(_) if has_unread_part(url) => "it has a `?` or `#` that means nothing".to_owned(),
        Ok(server) => return Ok(server),
        Err(error) => error.to_string(),
    };
    Err(Error::config(format!(
        "the Redis URL is malformed ({fault}); write it as \
         `redis://[user:password@]host[:port][/database]`, with any `/`, `?`, `#` or `%` \
         in the password percent-encoded"
    )))
}

/// The client crate passes over such a part, which may be a database or the rest of a password.
fn has_unread_part(url: &str) -> bool {
    redis::parse_redis_url(url).is_some_and(|url| {
        !url.scheme().ends_with("unix")
            && (url.query_pairs().any(|(key, _)| key != "protocol")
                || url.fragment().is_some_and(|part| part != "insecure"))
    })
}

impl From<&str> for Target {
    fn from(url: &str) -> Self {
        Self(parse(url.trim()))
    }
}

impl From<&String> for Target {
    fn from(url: &String) -> Self {
        url.as_str().into()
    }
}

impl From<String> for Target {
    fn from(url: String) -> Self {
        url.as_str().into()
    }
}

impl From<redis::Client> for Target {
    fn from(client: redis::Client) -> Self {
        Self(Ok(client.get_connection_info().clone()))
    }
}

impl fmt::Debug for Target {
    /// It leaves out the user too, which is where some tools' URLs have the password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = self.0.as_ref().map(|server| server.addr().to_string());
        f.debug_tuple("Target").field(&address).finish()
    }
}
