//! From the connection options to a `Db`.

use std::path::PathBuf;

use redis_orm::redis::{ClientTlsConfig, TlsCertificates};
use redis_orm::{Db, DbBuilder};

use crate::args::Server;
use crate::failure::{Failure, Outcome};

impl Server {
    pub async fn connect(&self) -> Outcome<Db> {
        let root = self.builder()?.connect().await?;
        Ok(self.scopes.iter().fold(root, |db, name| db.scope(name)))
    }

    pub fn builder(&self) -> Outcome<DbBuilder> {
        let mut builder = Db::builder(&self.url).prefix(&self.prefix);
        if let Some(service) = &self.sentinel {
            builder = builder.sentinel(service);
        }
        if let Some(user) = &self.user {
            // The error of `var` would quote a password that is not Unicode.
            let password = std::env::var("REDIS_PASSWORD")
                .map_err(|_| Failure::bad_input("--user needs a password in REDIS_PASSWORD"))?;
            builder = builder.login(user, password);
        }
        if let Some(policy) = &self.eviction_policy {
            builder = builder.assume_eviction_policy(policy);
        }
        if let Some(name) = &self.tls_name {
            builder = builder.tls_name(name);
        }
        let client_tls = match (&self.cert, &self.private_key) {
            (Some(cert), Some(key)) => Some(ClientTlsConfig {
                client_cert: read(cert)?,
                client_key: read(key)?,
            }),
            (None, None) => None,
            _ => return Err(Failure::bad_input("give both --cert and --key, or neither")),
        };
        let root_cert = self.ca.as_ref().map(read).transpose()?;
        if client_tls.is_some() || root_cert.is_some() {
            builder = builder.tls(TlsCertificates {
                client_tls,
                root_cert,
            });
        }
        Ok(builder)
    }

    /// The prefix and the scopes, for a question.
    pub fn place(&self) -> String {
        let prefix = format!("prefix {:?}", self.prefix);
        self.scopes
            .iter()
            .fold(prefix, |outer, name| format!("{outer}, scope {name:?}"))
    }
}

fn read(path: &PathBuf) -> Outcome<Vec<u8>> {
    std::fs::read(path)
        .map_err(|error| Failure::bad_input(format!("cannot read {}: {error}", path.display())))
}
