//! The options `cron`, `zone`, `every` and `overlap`, which put a workflow on a schedule.

use syn::LitStr;

use super::options::WorkflowOptions;
use super::parse::Header;
use crate::common::Errors;

pub(super) fn check(options: &WorkflowOptions, header: &Header, errors: &mut Errors) {
    let WorkflowOptions {
        cron,
        zone,
        every,
        overlap,
        ..
    } = options;
    if let (Some(cron), Some(_)) = (cron, every) {
        errors.at(cron, "a schedule has `cron` or `every`; keep one");
    } else if let Some(cron) = cron {
        errors.keep(calendar(cron, zone.as_ref()));
    } else if let Some(zone) = zone {
        errors.at(zone, "`zone` says where a `cron` expression is read; add `cron = \"0 2 * * *\"`, or leave it out");
    } else if every.is_none() && overlap.is_present() {
        let message = "`overlap` is an option of a schedule; add `cron = \"0 2 * * *\"` or `every = \"1h\"`, or leave it out";
        errors.push(syn::Error::new(overlap.span(), message));
    }
    if let Some(input) = header
        .inputs
        .first()
        .filter(|_| cron.is_some() || every.is_some())
    {
        let message = "a schedule in an attribute has no value to give this; remove it, or use `db.schedule(name, inputs)`";
        errors.at(&input.name, message);
    }
}

/// Refuses an expression or a zone that the runtime would.
#[cfg(feature = "cron")]
fn calendar(cron: &LitStr, zone: Option<&LitStr>) -> syn::Result<()> {
    use croner::parser::{CronParser, Year};
    use jiff::tz::TimeZone;

    let refuse = |tokens: &LitStr, message: String| syn::Error::new_spanned(tokens, message);
    let parser = CronParser::builder().year(Year::Disallowed).build();
    let parsed = parser.parse(&cron.value()).map_err(|error| {
        let form = "write minute, hour, day, month and weekday, as in \"30 2 * * MON-FRI\"";
        refuse(
            cron,
            format!("this is not a cron expression ({error}); {form}"),
        )
    })?;
    let start = jiff::Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC);
    if parsed.find_next_occurrence(&start, false).is_err() {
        return Err(refuse(
            cron,
            "this schedule never fires; check its day and month".to_owned(),
        ));
    }
    match zone {
        Some(zone) if !TimeZone::get(&zone.value()).is_ok_and(|zone| !zone.is_unknown()) => {
            let zones = jiff::tz::db().available().map(|name| name.to_string());
            let mut hint = crate::common::did_you_mean(&zone.value(), zones);
            if hint.is_empty() {
                hint = "; write an IANA name, such as \"Europe/Oslo\"".to_owned();
            }
            Err(refuse(
                zone,
                format!("no time zone {:?}{hint}", zone.value()),
            ))
        }
        _ => Ok(()),
    }
}

#[cfg(not(feature = "cron"))]
fn calendar(cron: &LitStr, _: Option<&LitStr>) -> syn::Result<()> {
    let message = "`cron` needs a cargo feature; add `features = [\"cron\"]` to the dependency on `redis-orm`";
    Err(syn::Error::new_spanned(cron, message))
}
