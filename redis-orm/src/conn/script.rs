//! Lua scripts, and calls to them.

use std::sync::OnceLock;

use redis::{Cmd, FromRedisValue, ToRedisArgs};

use super::request::Terms;
use super::{Lifetime, Redis, Request};
use crate::Result;

/// A [`Script`] made of files, each named relative to the caller's: `script!(Writes, "lua/a.lua", "lua/b.lua")`.
macro_rules! script {
    ($access:ident, $($file:literal),+ $(,)?) => {
        $crate::conn::Script::new($crate::conn::Access::$access, concat!($(include_str!($file), "\n"),+))
    };
}
pub(crate) use script;

/// What a script does, which decides whether a full server runs it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// It changes nothing, and so may be sent twice.
    Reads,
    /// A full server refuses it whole.
    Writes,
    /// It removes data or finishes work, so a full server runs it too.
    Frees,
    /// It reads, and on the way removes what has expired: it may be sent twice, and a full server runs it.
    Tidies,
}

/// Ends the extra key of a script that derives keys. No real key ends so: braces are escaped.
const ABSENT: char = '{';

/// It also sets `CLUSTER`, since only a cluster is sent that key.
const DROP_ABSENT_KEY: &str =
    "local CLUSTER = string.byte(KEYS[#KEYS], -1) == 123 if CLUSTER then KEYS[#KEYS] = nil end ";

pub(crate) struct Script {
    access: Access,
    body: &'static str,
    derives_keys: bool,
    sha: OnceLock<String>,
}

impl Script {
    pub(crate) const fn new(access: Access, body: &'static str) -> Self {
        Self {
            access,
            body,
            derives_keys: false,
            sha: OnceLock::new(),
        }
    }

    /// The script touches keys that it does not declare, under the tag of its first key.
    ///
    /// While a slot moves, touching such a key can fail halfway through the script. So on a cluster
    /// the call also declares a key that never exists, and the server answers `TRYAGAIN` before
    /// the script starts.
    pub(crate) const fn deriving_keys(mut self) -> Self {
        self.derives_keys = true;
        self
    }

    pub(super) fn source(&self) -> String {
        let shebang = match self.access {
            Access::Reads => "#!lua flags=no-writes\n",
            Access::Writes => "#!lua\n",
            Access::Frees | Access::Tidies => "#!lua flags=allow-oom\n",
        };
        [
            shebang,
            if self.derives_keys {
                DROP_ABSENT_KEY
            } else {
                ""
            },
            self.body,
        ]
        .concat()
    }

    pub(super) fn sha(&self) -> &str {
        self.sha
            .get_or_init(|| sha1_smol::Sha1::from(self.source()).digest().to_string())
    }
}

impl Redis {
    /// Starts a call to `script`. It has at least one key, and all its keys share a tag.
    pub(crate) fn script<K: AsRef<str>>(
        &self,
        script: &'static Script,
        keys: impl IntoIterator<Item = K, IntoIter: ExactSizeIterator>,
    ) -> ScriptCall<'_> {
        let mut keys = keys.into_iter().peekable();
        let absent = keys
            .peek()
            .filter(|_| script.derives_keys && self.is_cluster())
            .map(|key| format!("{}{ABSENT}", key.as_ref()));
        let mut cmd = Cmd::with_capacity(32, 512);
        cmd.arg("EVALSHA")
            .arg(script.sha())
            .arg(keys.len() + usize::from(absent.is_some()));
        for key in keys {
            cmd.arg(key.as_ref());
        }
        cmd.arg(absent);
        let terms = Terms {
            writes: matches!(script.access, Access::Writes | Access::Frees),
            script: Some(script),
            key_at: Some(3),
            ..Terms::default()
        };
        ScriptCall {
            redis: self,
            request: Request { cmd, terms },
        }
    }
}

/// A script with its keys, taking its arguments.
#[must_use = "call `run` or `into_request`"]
pub(crate) struct ScriptCall<'a> {
    redis: &'a Redis,
    request: Request,
}

impl ScriptCall<'_> {
    /// Adds to `ARGV`. Bytes are one argument, other sequences one for each item, and `None` none.
    pub(crate) fn arg(mut self, arg: impl ToRedisArgs) -> Self {
        self.push(arg);
        self
    }

    /// [`arg`](Self::arg), for loops.
    pub(crate) fn push(&mut self, arg: impl ToRedisArgs) -> &mut Self {
        self.request.cmd.arg(arg);
        self
    }

    /// See [`Request::durable`].
    pub(crate) fn durable(self, lifetime: Lifetime) -> Self {
        Self {
            request: self.request.durable(lifetime),
            ..self
        }
    }

    pub(crate) fn into_request(self) -> Request {
        self.request
    }

    pub(crate) async fn run<T: FromRedisValue>(self) -> Result<T> {
        self.redis.send(self.request).await
    }
}
