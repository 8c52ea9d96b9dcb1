//! Numbers, times and limits in words, for the dashboard and the command.

use std::time::{Duration, SystemTime};

use redis_orm::{GraphLimit, LimitInfo};

/// A time that is further off than this is given with its date.
pub const DAY: Duration = Duration::from_secs(24 * 3600);

/// A number with its thousands set apart.
pub fn number(count: impl Into<u128>) -> String {
    let digits = count.into().to_string();
    let groups: Vec<_> = digits
        .as_bytes()
        .rchunks(3)
        .rev()
        .map(String::from_utf8_lossy)
        .collect();
    groups.join(",")
}

/// A number of things, as in "1 run" and "2 runs".
pub fn counted(count: u64, thing: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{} {thing}{plural}", number(count))
}

/// A duration in its two largest units.
pub fn span(duration: Duration) -> String {
    let rounded = match duration.as_secs() {
        0 => Duration::from_millis(duration.as_millis() as u64),
        seconds => Duration::from_secs(seconds),
    };
    if rounded.is_zero() {
        return "0ms".to_owned();
    }
    // `humantime` would speak of months, which have no one length.
    if let days @ 1.. = rounded.as_secs() / DAY.as_secs() {
        return format!("{}d {}h", number(days), rounded.as_secs() / 3600 % 24);
    }
    humantime::format_duration(rounded)
        .to_string()
        .split(' ')
        .take(2)
        .collect::<Vec<_>>()
        .join(" ")
}

/// A time in RFC 3339, or the last that this can write.
pub fn stamp(at: SystemTime) -> String {
    let latest = SystemTime::UNIX_EPOCH + Duration::from_secs(253_402_300_799);
    humantime::format_rfc3339_seconds(at.min(latest)).to_string()
}

/// A limit's name, or else the job that it belongs to.
pub fn limit_name(info: &LimitInfo) -> String {
    (info.limit.name.clone()).unwrap_or_else(|| limit_jobs(info))
}

/// The jobs that declare a limit.
pub fn limit_jobs(info: &LimitInfo) -> String {
    let named = |(workflow, job): &(String, String)| format!("{job} of {workflow}");
    Vec::from_iter(info.jobs.iter().map(named)).join(", ")
}

/// What a limit allows, as in "2 at once, 10 in 1s".
pub fn allowance(limit: &GraphLimit) -> String {
    let period = span(Duration::from_millis(limit.period_ms));
    let at_once = (limit.concurrent).map(|most| format!("{} at once", number(most)));
    let rate = (limit.rate).map(|most| format!("{} in {period}", number(most)));
    Vec::from_iter(at_once.into_iter().chain(rate)).join(", ")
}
