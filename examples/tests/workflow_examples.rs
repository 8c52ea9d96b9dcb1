//! The workflow examples print what they should.

use examples::output_of;

fn assert_in_order(output: &str, expected: &[&str]) {
    expected.iter().fold(output, |rest, text| {
        let found = rest.split_once(text);
        found
            .unwrap_or_else(|| panic!("no {text:?} in its place:\n{output}"))
            .1
    });
}

#[test]
fn the_notification_runs_its_jobs_in_order() {
    assert_in_order(
        &output_of(env!("CARGO_BIN_EXE_notification")),
        &[
            "mail to user 10: your score is 42",
            "mail to the admin: done",
            "for User(10): finished",
            "succeeded 6/6, 1 failed",
            "score: Some(42)",
            "passed over: order 1004 has no address",
            "j2 --> j3",
        ],
    );
}

#[test]
fn the_billing_run_reports_the_few_who_failed() {
    assert_in_order(
        &output_of(env!("CARGO_BIN_EXE_billing")),
        &[
            "succeeded 50000/50000, 5 failed",
            "customer 10000: the card was declined",
            "2027-01: 49995 paid $499450.05, and 5 did not",
        ],
    );
}
