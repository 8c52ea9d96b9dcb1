//! A counter of ids leaves a scope that is being cleared.

use std::time::Duration;

use super::address::retired_counter;
use crate::base::millis::millis;
use crate::conn::{Redis, Request, Script, script};

script! {
    static RETIRE = Script::frees("cache/store/retire.lua").in_any_order();
}

/// How long after a scope is cleared `next_id` still continues from the ids that it gave before.
const RETIREMENT: Duration = Duration::from_secs(3600);

/// Its reply is that of `UNLINK`: how many keys left the scope.
pub(crate) struct Retire<'a> {
    pub(crate) counter: &'a str,
}

impl Retire<'_> {
    pub(crate) fn request(self, redis: &Redis) -> Request {
        let call = redis.script(&RETIRE, [self.counter, &retired_counter(self.counter)]);
        call.arg(millis(RETIREMENT)).into_request()
    }
}
