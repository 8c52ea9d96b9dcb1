//! The replies that all scripts on one shard have in common.

use redis::{FromRedisValue, Value};

use super::directory;
use super::shards::Shards;
use crate::Result;
use crate::conn::{ScriptCall, parse};

impl Shards {
    /// Runs a call from [`script`](Self::script). A script that cannot work with the stored layout gives that layout as a
    /// string, and none gives a string otherwise. One that has changed how long the table lasts may put a
    /// status before its reply, for the directory.
    pub(crate) async fn run<T: FromRedisValue>(&self, call: ScriptCall<'_>) -> Result<T> {
        match call.run().await? {
            Value::BulkString(stored) => Err(self.mismatch(&String::from_utf8_lossy(&stored))),
            Value::Array(mut items) if matches!(items[..], [Value::SimpleString(_), _]) => {
                let (reply, listing) = (items.remove(1), parse::<String>(items.remove(0))?);
                Box::pin(directory::follow(self, &listing)).await;
                parse(reply)
            }
            reply => parse(reply),
        }
    }
}
