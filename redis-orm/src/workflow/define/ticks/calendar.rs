//! A cron expression in a time zone.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Year};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use super::refused;
use crate::Result;
use crate::workflow::define::check_name;

pub(crate) struct Calendar {
    cron: Cron,
    zone: TimeZone,
}

impl Calendar {
    pub(super) fn new(expression: &str, zone: &str) -> Result<Self> {
        check_name(expression, "a cron expression")?;
        check_name(zone, "a time zone's name")?;
        // By this rule `30 2,14 * * *` is two daily times, each of which runs once when clocks change.
        let parser = CronParser::builder()
            .year(Year::Disallowed)
            .fixed_time_rule(FixedTimeRule::NoWildcard);
        let cron = parser.build().parse(expression).map_err(|error| {
            let form = "write minute, hour, day, month and weekday, as in \"30 2 * * MON-FRI\"";
            refused(format!(
                "{expression:?} is not a cron expression ({error}); {form}"
            ))
        })?;
        let found = TimeZone::get(zone).ok().filter(|zone| !zone.is_unknown());
        let unknown = || {
            refused(format!(
                "no time zone {zone:?}; write an IANA name, such as \"Europe/Oslo\""
            ))
        };
        Ok(Self {
            cron,
            zone: found.ok_or_else(unknown)?,
        })
    }

    /// The first tick after `time`.
    pub(super) fn after(&self, time: u64) -> Option<u64> {
        millis(
            &self
                .cron
                .find_next_occurrence(&self.second_of(time)?, false)
                .ok()?,
        )
    }

    /// The last tick that is not after `time`.
    pub(super) fn up_to(&self, time: u64) -> Option<u64> {
        millis(
            &self
                .cron
                .find_previous_occurrence(&self.second_of(time)?, true)
                .ok()?,
        )
    }

    fn second_of(&self, time: u64) -> Option<ZonedDateTime> {
        let second = Timestamp::from_second((time / 1000).try_into().ok()?).ok()?;
        Some(second.to_zoned_datetime(self.zone.clone()))
    }
}

fn millis(time: &ZonedDateTime) -> Option<u64> {
    time.timestamp().as_millisecond().try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::super::Ticks;
    use super::*;

    const MINUTE: u64 = 60_000;

    fn time(text: &str) -> u64 {
        text.parse::<Timestamp>().unwrap().as_millisecond() as u64
    }

    fn in_oslo(expression: &str) -> Ticks {
        Ticks::Cron(Box::new(Calendar::new(expression, "Europe/Oslo").unwrap()))
    }

    /// Checks the ticks that workers fire from one time to another, be they prompt or up to 25 minutes late.
    fn assert_fires(expression: &str, from: &str, to: &str, expected: &[&str]) {
        let ticks = in_oslo(expression);
        for step in [MINUTE, 7 * MINUTE + 13, 25 * MINUTE] {
            let (mut next, mut fired) = (ticks.after(time(from)).unwrap(), Vec::new());
            for now in (time(from)..time(to)).step_by(step as usize) {
                if next <= now {
                    let tick = ticks.latest(next, now).unwrap();
                    fired.push(tick.at);
                    next = tick.next;
                }
            }
            assert_eq!(
                fired,
                Vec::from_iter(expected.iter().map(|text| time(text))),
                "{expression}, every {step} ms"
            );
        }
    }

    #[test]
    fn a_daily_time_that_is_skipped_runs_once_at_the_end_of_the_gap() {
        let (from, to) = ("2025-03-29T12:00+01", "2025-03-31T12:00+02");
        assert_fires(
            "30 2 * * *",
            from,
            to,
            &["2025-03-30T03:00+02", "2025-03-31T02:30+02"],
        );
        let twice = [
            "2025-03-30T03:00+02",
            "2025-03-31T02:00+02",
            "2025-03-31T02:30+02",
        ];
        assert_fires("0,30 2 * * *", from, to, &twice);
    }

    #[test]
    fn a_daily_time_that_repeats_runs_once() {
        let (from, to) = ("2025-10-25T15:00+02", "2025-10-27T12:00+01");
        assert_fires(
            "30 2 * * *",
            from,
            to,
            &["2025-10-26T02:30+02", "2025-10-27T02:30+01"],
        );
        assert_fires(
            "30 2,14 * * *",
            from,
            to,
            &[
                "2025-10-26T02:30+02",
                "2025-10-26T14:30+01",
                "2025-10-27T02:30+01",
            ],
        );
    }

    #[test]
    fn an_hourly_time_runs_in_each_real_hour() {
        let autumn = [
            "2025-10-26T02:00+02",
            "2025-10-26T02:00+01",
            "2025-10-26T03:00+01",
        ];
        assert_fires(
            "0 * * * *",
            "2025-10-26T01:30+02",
            "2025-10-26T03:50+01",
            &autumn,
        );
        let spring = ["2025-03-30T01:00+01", "2025-03-30T03:00+02"];
        assert_fires(
            "0 * * * *",
            "2025-03-30T00:30+01",
            "2025-03-30T03:50+02",
            &spring,
        );
    }

    #[test]
    fn after_downtime_that_ends_as_clocks_change_the_latest_tick_is_the_one_that_was_due() {
        let (ticks, first) = (in_oslo("30 2 * * *"), time("2024-01-01T02:30+01"));
        for (now, at, next) in [
            (
                "2025-03-30T01:59+01",
                "2025-03-29T02:30+01",
                "2025-03-30T03:00+02",
            ),
            (
                "2025-03-30T03:10+02",
                "2025-03-30T03:00+02",
                "2025-03-31T02:30+02",
            ),
            (
                "2025-10-26T02:10+01",
                "2025-10-26T02:30+02",
                "2025-10-27T02:30+01",
            ),
            (
                "2025-10-26T02:40+01",
                "2025-10-26T02:30+02",
                "2025-10-27T02:30+01",
            ),
        ] {
            let tick = ticks.latest(first, time(now)).unwrap();
            assert_eq!((tick.at, tick.next), (time(at), time(next)), "{now}");
        }
    }
}
