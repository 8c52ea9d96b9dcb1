//! Trying what the library depends on, since hosted servers and ACL rules each leave something out.

use redis::Value;
use serde::Serialize;

use super::Redis;
use crate::conn::link::MARK;
use crate::conn::request::{Request, Script, script};
use crate::{Error, Result};

script! {
    static TRIAL = Script::reads("conn/client/capabilities.lua");
}

/// Something that the library uses, and whether the server gives it. See [`Db::capabilities`](crate::Db::capabilities).
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Capability {
    /// A command or a kind of command, such as `TIME`.
    pub name: &'static str,
    /// What happens without it.
    pub without: &'static str,
    /// Whether records and runs cannot be stored without it.
    pub required: bool,
    /// The server's refusal, if it is missing.
    pub refusal: Option<String>,
}

impl Redis {
    /// Refuses a server that cannot run the library's scripts. One that is not ready yet gets the benefit
    /// of the doubt. `stem` is the start of a key under the prefix, tag included, that nothing else uses.
    pub(crate) async fn check_scripts(&self, stem: &str) -> Result<()> {
        match self
            .send::<Value>(self.script(&TRIAL, [stem]).into_request().impatient())
            .await
        {
            Err(Error::Server { source }) => Err(Error::Unsupported {
                server: self.0.topology.route(stem.as_bytes()).to_string(),
                reason: source.to_string(),
            }),
            _ => Ok(()),
        }
    }

    /// Tries each capability on connections of its own, with keys and a channel that start with `stem`.
    pub(crate) async fn capabilities(&self, stem: &str) -> Result<Vec<Capability>> {
        let redis = self.independent();
        let command =
            |words: &[&str]| Request::keyless(redis::cmd(words[0]).arg(&words[1..]).take());
        let trials = [
            (
                "writing",
                true,
                "nothing can be stored",
                redis.script(&MARK, [stem]).into_request(),
            ),
            ("TIME", true, "nothing can be stored", command(&["TIME"])),
            (
                "INFO",
                false,
                "the eviction policy is unknown",
                command(&["INFO", "server"]),
            ),
            (
                "SCAN",
                false,
                "scopes and caches cannot be listed or cleared",
                command(&["SCAN", "0", "MATCH", stem]),
            ),
            (
                "PUBLISH",
                false,
                "workers find new jobs only by polling",
                command(&["PUBLISH", stem, ""]),
            ),
            (
                "SUBSCRIBE",
                false,
                "workers find new jobs only by polling",
                command(&["SUBSCRIBE", stem]),
            ),
            (
                "CLIENT TRACKING",
                false,
                "`near` is off",
                command(&["CLIENT", "TRACKING", "OFF"]),
            ),
            (
                "WAIT",
                false,
                "`wait_for_replicas` cannot be used",
                command(&["WAIT", "0", "1"]),
            ),
        ];
        let mut capabilities = Vec::new();
        for (name, required, without, request) in trials {
            let refusal = match redis.send::<Value>(request).await {
                Ok(_) => None,
                Err(Error::Server { source }) => Some(source.to_string()),
                Err(error) => return Err(error),
            };
            capabilities.push(Capability {
                name,
                without,
                required,
                refusal,
            });
        }
        Ok(capabilities)
    }
}
