//! What the model examples print.

use examples::output_of;

#[test]
fn accounts_are_validated_unique_and_ranked() {
    assert_eq!(
        output_of(env!("CARGO_BIN_EXE_accounts")),
        "\
Ann signed up
Bob signed up
Eve signed up
Another Ann: that email is taken
Nobody: email: not a valid email: value is missing `@`
5000 more points: refused
  70 Bob
  60 Ann
  55 Eve
Ann is number 2
"
    );
}

#[test]
fn an_idle_session_ends() {
    assert_eq!(
        output_of(env!("CARGO_BIN_EXE_sessions")),
        "\
signed in on 3 devices
a1: welcome back, laptop
c3: please sign in
signed out of 2 devices
"
    );
}

#[test]
fn each_request_shows_its_units_latest_statuses() {
    assert_eq!(
        output_of(env!("CARGO_BIN_EXE_request_status")),
        r#"request 41: 0 running
  fetch: Success, 3 files
  render: Failure, no such font
request 42: 1 running
left: ["42"]
"#
    );
}
