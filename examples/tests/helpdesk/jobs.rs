//! What the helpdesk does in the background.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::service::{Service, eventually, text};

#[test]
fn only_a_ticket_that_nobody_answers_is_escalated() {
    let service = Service::start();
    let tenant = json!({"name": "acme", "sla_seconds": 3});
    service.operator().post("/operator/tenants", tenant).is(201);
    let agent = service.staff("acme");
    agent
        .comment(&agent.open("Answered"), "Here you are.")
        .is(201);
    agent.act(&agent.open("Closed"), "close").is(200);
    let ignored = agent.open("Ignored");

    eventually(|| (service.metric("redis_orm_jobs_total", "Escalate") == 3.0).then_some(()));
    let mails = service.await_calls(1, &json!({"subject": "A ticket is late"}));
    assert_eq!((mails.len(), text(&mails[0]["text"])), (1, "Ignored"));
    assert_eq!(agent.get(&ignored).is(200)["late"], true);
    assert_eq!(agent.get("/report").is(200)["late"], 1);
}

#[test]
fn a_refund_is_paid_only_if_a_manager_approves() {
    let service = Service::start();
    let manager = service.tenant("acme");
    let agent = service.agent("acme", "agent@acme.example", false);
    let (broken, scratched) = (agent.open("Broken"), agent.open("Scratched"));
    let request =
        |ticket: &str, cents: u32| agent.post(&format!("{ticket}/refund"), json!({"cents": cents}));
    let granted = format!("/refunds/{}", text(&request(&broken, 500).is(202)));
    let denied = format!("/refunds/{}", text(&request(&scratched, 900).is(202)));
    request(&broken, 500).is(409);

    let mails = service.await_calls(2, &json!({"subject": "A refund awaits you"}));
    assert!(
        mails
            .iter()
            .all(|mail| mail["to"] == "manager@acme.example")
    );
    assert!(
        mails
            .iter()
            .any(|mail| text(&mail["text"]).contains(&granted))
    );
    assert_eq!(agent.get(&granted).is(200)["decision"], Value::Null);

    let (yes, no) = (json!({"approved": true}), json!({"approved": false}));
    agent.post(&format!("{denied}/answer"), yes.clone()).is(403);
    manager.post(&format!("{denied}/answer"), no).is(202);
    manager
        .post(&format!("{denied}/answer"), yes.clone())
        .is(409);
    assert_eq!(agent.finished(&denied)["decision"]["approved"], false);
    manager.post(&format!("{granted}/answer"), yes).is(202);
    assert_eq!(agent.finished(&granted)["decision"]["approved"], true);

    let payments = service.await_calls(1, &json!({"call": "pay"}));
    assert_eq!((payments.len(), &payments[0]["cents"]), (1, &json!(500)));
    assert_eq!(agent.get(&broken).is(200)["refunded_cents"], 500);
    agent.get(&granted.replace("refunds", "imports")).is(404);
}

#[test]
fn each_tenant_has_a_digest_at_its_own_night() {
    let service = Service::start();
    let (acme, globex) = (service.tenant("acme"), service.tenant("globex"));
    acme.open("One");
    acme.get("/digest").is(404);
    acme.send("PUT", "/digest", json!({"zone": "Nowhere/Land"}))
        .is(422);

    for (manager, zone, utc, to, digest) in [
        (
            acme,
            "Asia/Tokyo",
            "T17:00:00",
            "manager@acme.example",
            "1 open, 0 late",
        ),
        (
            globex,
            "UTC",
            "T02:00:00",
            "manager@globex.example",
            "0 open, 0 late",
        ),
    ] {
        manager
            .send("PUT", "/digest", json!({"zone": zone}))
            .is(204);
        let schedule = manager.get("/digest").is(200);
        assert!(schedule.to_string().contains(utc), "{schedule}");
        manager.post("/digest/send", Value::Null).is(202);
        let mails = service.await_calls(1, &json!({"to": to, "subject": "Your digest"}));
        assert_eq!(mails[0]["text"], digest);
    }
}

#[test]
fn webhooks_are_limited_for_each_customer() {
    let service = Service::start();
    let agent = service.tenant("acme");
    let [busy, quiet] = ["busy", "quiet"].map(|name| {
        let url = format!("https://{name}.example/hook");
        let customer =
            json!({"email": format!("{name}@example.com"), "name": name, "webhook": url});
        agent.post("/customers", customer).is(201);
        json!({"url": url})
    });

    let began = Instant::now();
    agent.open("This customer has no webhook");
    let ticket = agent.open_for("busy@example.com", "Busy");
    for _ in 0..5 {
        agent.comment(&ticket, "More").is(201);
    }
    agent.act(&ticket, "close").is(200);
    agent.open_for("quiet@example.com", "Quiet");

    assert_eq!(
        service.await_calls(1, &quiet)[0]["event"]["change"],
        "opened"
    );
    service.await_calls(7, &busy);
    // At two a second, the seventh cannot come before three seconds have passed.
    assert!(began.elapsed() >= Duration::from_secs(3));
    let posts = service.calls(&json!({"call": "post"}));
    assert_eq!((posts.len(), &posts[7]["url"]), (8, &busy["url"]));
}

#[test]
fn a_burst_of_comments_is_indexed_once() {
    let service = Service::start();
    let agent = service.tenant("acme");
    let ticket = agent.open("Title");
    for comment in ["one", "two", "three"] {
        agent.comment(&ticket, comment).is(201);
    }
    let index = json!({"call": "index"});
    assert_eq!(
        service.await_calls(1, &index)[0]["texts"],
        json!(["Title", "one", "two", "three"])
    );

    agent.comment(&ticket, "four").is(201);
    assert_eq!(service.await_calls(2, &index)[1]["texts"][4], "four");
}

#[test]
fn an_import_reports_its_bad_rows_and_keeps_the_rest() {
    let service = Service::start();
    let agent = service.tenant("acme");
    let rows = json!([
        {"email": "new@example.com", "name": "New"},
        {"email": "nonsense", "name": "Bad address"},
        {"email": "Buyer@example.com", "name": "Renamed"},
        {"email": "plain@example.com", "name": "Bad hook", "webhook": "http://plain.example/"},
        null,
    ]);
    let import = format!("/imports/{}", text(&agent.post("/imports", rows).is(202)));

    let progress = agent.finished(&import);
    assert_eq!(
        [
            &progress["total"],
            &progress["processed"],
            &progress["failed"]
        ],
        [5, 5, 3]
    );
    for (n, (row, cause)) in [(2, "e-mail"), (4, "webhook"), (5, "null")]
        .into_iter()
        .enumerate()
    {
        assert_eq!(progress["errors"][n]["row"], row, "{progress}");
        assert!(
            text(&progress["errors"][n]["error"]).contains(cause),
            "{progress}"
        );
    }
    assert_eq!(
        agent.get(&format!("{import}?skip=2")).is(200)["errors"][0]["row"],
        5
    );
    assert_eq!(agent.column("/customers", "name"), ["New", "Renamed"]);
}
