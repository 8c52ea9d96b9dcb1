//! Keeping tenants apart, exporting them and deleting them.

use serde_json::{Value, json};

use crate::service::{Service, text};

#[test]
fn strangers_are_refused() {
    let service = Service::start();
    let agent = service.tenant("acme");
    let stranger = service.client("00000000-0000-4000-8000-000000000000");
    stranger.get("/inbox").is(401);
    for client in [&stranger, &agent, &service.client("")] {
        client.get("/operator/metrics").is(401);
        client.get("/operator/tenants/acme/export").is(401);
        client
            .send("DELETE", "/operator/tenants/acme", Value::Null)
            .is(401);
        client.get("/dashboard/overview").is(401);
    }
    stranger
        .post(
            "/login",
            json!({"tenant": "acme", "email": "nobody@example.com"}),
        )
        .is(202);
}

#[test]
fn a_tenants_name_is_unique_in_any_case() {
    let service = Service::start();
    let create = |name| {
        service
            .operator()
            .post("/operator/tenants", json!({"name": name}))
    };
    create("acme").is(201);
    assert_eq!(create("ACME").is(409)["error"], "that name is taken");
}

#[test]
fn a_tenant_reaches_nothing_of_another() {
    let service = Service::start();
    let acme = service.tenant("acme");
    let ticket = acme.open("A secret");
    let refund = acme
        .post(&format!("{ticket}/refund"), json!({"cents": 1}))
        .is(202);
    assert_eq!(acme.get("/report").is(200)["open"], 1);

    service
        .operator()
        .post("/operator/tenants", json!({"name": "acme:*"}))
        .is(201);
    let other = service.agent("acme:*", "manager@acme.example", true);
    other.get(&ticket).is(404);
    other.get(&format!("{ticket}/comments")).is(404);
    other.act(&ticket, "take").is(404);
    other.comment(&ticket, "Hello").is(422);
    other
        .post(
            &format!("/refunds/{}/answer", text(&refund)),
            json!({"approved": true}),
        )
        .is(404);
    assert!(other.column("/search/tickets?q=secret", "title").is_empty());
    assert_eq!(other.get("/report").is(200)["open"], 0);
}

#[test]
fn an_export_has_the_tenants_records_and_no_others() {
    let service = Service::start();
    let (acme, globex) = (service.tenant("acme"), service.tenant("globex"));
    acme.comment(&acme.open("Ours"), "Two\nlines").is(201);
    globex.open("Theirs");

    let export = service
        .operator()
        .get("/operator/tenants/acme/export")
        .is(200);
    let export = text(&export);
    let table = |line| serde_json::from_str::<Value>(line).unwrap()["table"].take();
    let tables: Vec<_> = export.lines().map(table).collect();
    assert_eq!(tables, ["agents", "customers", "tickets", "comments"]);
    assert!(
        export.contains("Ours") && export.contains(r"Two\nlines"),
        "{export}"
    );
}

#[test]
fn a_deleted_tenant_leaves_nothing() {
    let service = Service::start();
    let operator = service.operator();
    let id = &operator
        .post("/operator/tenants", json!({"name": "acme"}))
        .is(201)["id"];
    let (acme, globex) = (service.staff("acme"), service.tenant("globex"));
    let kept = globex.open("Kept");
    acme.open("Lost");
    acme.send("PUT", "/digest", json!({"zone": "UTC"})).is(204);
    service.await_calls(1, &json!({"call": "index", "tenant": id}));
    let has_keys = || text(&service.browser().get("/dashboard/scopes").is(200)).contains(text(id));
    assert!(has_keys());

    operator
        .send("DELETE", "/operator/tenants/acme", Value::Null)
        .is(202);
    acme.get("/inbox").is(401);
    service.await_calls(1, &json!({"call": "drop_index", "tenant": id}));
    assert!(!has_keys());

    globex.get(&kept).is(200);
    assert_eq!(service.tenant("acme").get("/report").is(200)["open"], 0);
}
