//! Building a call to a script.

use redis::{FromRedisValue, ToRedisArgs};

use super::Redis;
use crate::Result;
use crate::conn::request::{Lifetime, Request, Script};

impl Redis {
    /// Starts a call to `script`. It has at least one key, and all its keys share a tag.
    pub(crate) fn script<K: AsRef<str>>(
        &self,
        script: &'static Script,
        keys: impl IntoIterator<Item = K, IntoIter: ExactSizeIterator>,
    ) -> ScriptCall<'_> {
        ScriptCall {
            redis: self,
            request: Request::script(script, keys, self.is_cluster()),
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
