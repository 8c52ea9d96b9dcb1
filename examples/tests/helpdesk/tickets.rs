//! Tickets, and the ways to find them.

use std::thread;

use serde_json::{Value, json};

use crate::service::{Service, text};

#[test]
fn a_ticket_goes_from_inbox_to_inbox() {
    let service = Service::start();
    let agent = service.tenant("acme");
    let [first, ..] = ["first", "second", "third"].map(|title| agent.open(title));

    let page = agent.get("/inbox/unassigned?limit=2").is(200);
    assert_eq!(page["rows"][1]["title"], "second");
    let next = format!("/inbox/unassigned?after={}", text(&page["next"]));
    assert_eq!(agent.column(&next, "title"), ["third"]);

    agent.act(&first, "take").is(200);
    assert_eq!(agent.column("/inbox", "title"), ["first"]);
    assert_eq!(
        agent.get("/inbox/counts").is(200),
        json!({"mine": 1, "unassigned": 2})
    );

    agent.comment(&first, "Is it on?").is(201);
    agent.comment(&first, "It is now.").is(201);
    assert_eq!(
        agent.column(&format!("{first}/comments"), "text"),
        ["Is it on?", "It is now."]
    );

    assert_eq!(agent.act(&first, "close").is(200)["open"], false);
    assert_eq!(
        agent.get("/inbox/counts").is(200),
        json!({"mine": 0, "unassigned": 2})
    );
}

#[test]
fn one_of_those_who_take_a_ticket_gets_it() {
    let service = Service::start();
    let agent = service.tenant("acme");
    let ticket = agent.open("Wanted");
    let mut statuses = thread::scope(|threads| {
        let takers = [(); 4].map(|()| threads.spawn(|| agent.act(&ticket, "take").status));
        takers.map(|taker| taker.join().unwrap())
    });
    statuses.sort();
    assert_eq!(statuses, [200, 409, 409, 409]);
}

#[test]
fn search_finds_words_as_they_are_typed() {
    let service = Service::start();
    let agent = service.tenant("acme");
    let ticket = agent.open("The printer jams");
    agent.open("No coffee");
    agent.open("Printing is slow");
    agent.comment(&ticket, "The one in the café?").is(201);

    let titles = |q: &str| agent.column(&format!("/search/tickets?q={q}"), "title");
    assert_eq!(titles("print"), ["Printing is slow", "The printer jams"]);
    assert_eq!(titles("JAMS+print"), ["The printer jams"]);
    assert!(titles("*").is_empty());
    assert_eq!(
        agent.column("/search/comments?q=cafe", "text"),
        ["The one in the café?"]
    );
}

#[test]
fn the_report_is_cached_until_a_ticket_changes() {
    let service = Service::start();
    let agent = service.tenant("acme");
    let ticket = agent.open("One");
    let loads = || service.metric("redis_orm_cache_loads_total", "report");

    let report = json!({"open": 1, "late": 0, "workloads": [[null, 1]]});
    assert_eq!(agent.get("/report").is(200), report);
    assert_eq!(agent.get("/report").is(200), report);
    assert_eq!(loads(), 1.0);

    let assignee = &agent.act(&ticket, "take").is(200)["assignee"];
    assert_eq!(
        agent.get("/report").is(200)["workloads"],
        json!([[assignee, 1]])
    );
    assert_eq!(loads(), 2.0);
}

#[test]
fn a_bad_request_gets_its_status_and_its_reason() {
    let service = Service::start();
    let agent = service.tenant("acme");
    let ticket = agent.open_for("Buyer@Example.com", "One");
    let open = |customer: &str, title: &str| {
        agent.post("/tickets", json!({"customer": customer, "title": title}))
    };

    assert!(text(&open("buyer@example.com", "").is(422)["error"]).contains("title"));
    open("stranger@example.com", "Hello").is(422);
    agent
        .post(
            "/customers",
            json!({"email": "BUYER@example.com", "name": "Twin"}),
        )
        .is(409);
    agent.get("/inbox?after=x").is(400);
    agent.get("/tickets/x").is(400);
    agent.post("/digest/send", Value::Null).is(404);
    let words: String = (0..2001).map(|n| format!("w{n} ")).collect();
    agent.comment(&ticket, &words).is(413);

    assert_eq!(agent.get("/inbox/counts").is(200)["unassigned"], 1);
}
