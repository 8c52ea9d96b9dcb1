//! What someone on call does, page by page.

use redis_orm::{Db, EntryState, RunStatus};
use serde_json::json;

use crate::browser::Browser;
use crate::herds::{Herds, Sheep};
use crate::{desk, shop};

pub async fn a_failed_run(browser: &Browser<'_>, db: &Db) {
    let (region, shaky) = ("north".to_owned(), true);
    let run = db.start(shop::Billing { region, shaky }).await.unwrap();
    db.start(shop::Welcome { customer: 7 }).await.unwrap();
    run.wait().await.unwrap();

    browser.open("").await;
    browser.choose(".tile.failed").await;
    browser.shoot("runs", "#runs .badge.failed").await;
    browser.choose("#runs a.code").await;
    browser.shoot("run", "#graph .job.failed").await;
    browser.reads("503 for customer 30").await;

    browser.choose("#resume").await;
    browser.sees("#status .badge:not(.failed)").await;
    browser
        .eval("document.body.dataset.kept = 1; document.querySelector('#job-1').focus()")
        .await;
    browser.sees("#status .finished").await;
    browser.sees("#job-3.succeeded").await;
    let kept = "return [document.body.dataset.kept, document.activeElement.id]";
    assert_eq!(browser.eval(kept).await, json!(["1", "job-1"]));
    browser.choose("#job-2").await;
    browser.shoot("job", "#occurrences").await;
    browser.open(&format!("value?id={}", run.id())).await;
    browser.shoot("value", "pre").await;
}

pub async fn clicks_and_selections(browser: &Browser<'_>, db: &Db) {
    let run = db.start(shop::Welcome { customer: 8 }).await.unwrap();
    browser.open(&format!("run?id={}", run.id())).await;
    browser.double_click("#stop").await;
    browser.sees("#status .stopped").await;
    assert_eq!(run.status().await.unwrap(), RunStatus::Stopped);
    browser
        .eval("getSelection().selectAllChildren(document.querySelector('#summary dd'))")
        .await;
    run.resume().await.unwrap();
    browser.reads("some of its text is selected").await;
    browser.eval("getSelection().removeAllRanges()").await;
    browser.sees("#stale[hidden]").await;
    run.delete().await.unwrap();
    browser.shoot("stale", "#stale:not([hidden])").await;
}

pub async fn signals_limits_and_schedules(browser: &Browser<'_>, db: &Db) {
    let refund = db.start(desk::Refund { order: 41 }).await.unwrap();
    let news = db.start(desk::Newsletter { partners: 9 }).await.unwrap();
    desk::schedule(db).await.unwrap();

    browser.open(&format!("run?id={}", refund.id())).await;
    browser.fill("json", "2500").await;
    browser.shoot("signal", "#graph .job.awaiting").await;
    // What was typed outlasts the updates of the page.
    browser
        .eval("document.querySelector('#jobs table').remove()")
        .await;
    browser.sees("#jobs table").await;
    browser.choose("[name=json]").await;
    browser.sees("#status .finished").await;
    browser.shoot("parent", "#children a.code").await;
    let paid = refund.output(desk::Refund::PAYOUTS).await.unwrap();
    assert_eq!(paid, Some(vec![2500, 100]));
    browser.choose("#children a.code").await;
    browser.sees("#parent").await;

    browser.open(&format!("run?id={}", news.id())).await;
    browser.shoot("retrying", "#retrying").await;
    browser.choose("nav a[href=limits]").await;
    browser.shoot("limits", "td.alarm").await;

    browser.choose("nav a[href=schedules]").await;
    browser.choose("#pause-float").await;
    browser.shoot("schedules", ".badge.stopped").await;
    browser.choose("#run-float").await;
    browser.sees("#status .finished").await;

    browser.choose("nav a[href=overview]").await;
    browser.choose("#pause-mail").await;
    browser.reads("The queue “mail” is paused").await;
    browser.shoot("overview", "#chart rect").await;
    browser.choose("#unpause-mail").await;
    browser.sees("#unpause-mail:disabled").await;
}

pub async fn tables_and_caches(browser: &Browser<'_>, db: &Db) {
    let note = db.table::<shop::Customer>().update(1);
    note.set(shop::Customer::NOTE, "x".repeat(500))
        .await
        .unwrap();
    let pages = [
        ("tables", "nav a[href=tables]", "a[href^='table?']"),
        ("table", "a[href^='table?']", "a[href^=record]"),
        ("record", "a[href^=record]", "th[scope=row]"),
        ("caches", "nav a[href=caches]", "a[href^='cache?']"),
        ("cache", "a[href^='cache?']", "a[href^=entry]"),
        ("entry", "a[href^=entry]", "dl"),
        ("dropped", "button[name=key]", ".notice.succeeded"),
    ];
    for (name, link, landmark) in pages {
        browser.choose(link).await;
        browser.shoot(name, landmark).await;
    }
    browser.leaves_by("location.reload()").await;
    browser
        .waits_for("!document.querySelector('.notice.succeeded')")
        .await;
    let prices = db.stored_cache("Price");
    let values = async || {
        let entries = redis_orm_console::typed::entries(&prices, None).await;
        let entries = entries.unwrap().rows.into_iter();
        entries
            .filter(|entry| entry.state == EntryState::Value)
            .count()
    };
    // With a notice on both pages, the second click lands on the next row's button.
    browser.choose("button[name=key]").await;
    let before = values().await;
    browser.double_click("button[name=key]").await;
    assert_eq!(values().await, before - 1);

    db.cache::<Sheep>(Herds).list(300).await.unwrap();
    browser.open("entry?name=Sheep&key=300").await;
    browser.choose("a[href^=elements]").await;
    browser.shoot("elements", "td.text").await;

    browser.open("table?name=Customer").await;
    browser.fill("id", "customer7@example.com").await;
    browser.choose("[name=id]").await;
    browser.reads("Customer / 7").await;
}

pub async fn scopes_and_mistakes(browser: &Browser<'_>, db: &Db) {
    browser.choose("nav a[href=runs]").await;
    browser.fill("link", "User").await;
    browser.choose("[name=link]").await;
    browser
        .shoot("mistyped", "form.filters ~ form.filters")
        .await;
    browser.leaves_by("history.back()").await;
    browser
        .waits_for(
            "document.querySelector('#runs') && !document.querySelector('[name=link]').value",
        )
        .await;

    let eu = db.scope("acme").scope("eu");
    let run = eu.start(shop::Welcome { customer: 9 }).await.unwrap();
    browser.open("overview").await;
    browser.choose("#reach").await;
    browser.shoot("unserved", "#concerns .failed").await;
    browser.choose("#concerns .failed a").await;
    browser.shoot("all-scopes", "td.code a").await;
    browser.choose("#Stop-all").await;
    browser.shoot("confirm", "#confirm").await;
    browser.choose("#confirm").await;
    browser.reads("Stopped 2 runs.").await;
    assert_eq!(run.status().await.unwrap(), RunStatus::Stopped);

    browser.choose("nav a[href=scopes]").await;
    browser.shoot("scopes", "td a").await;
    browser.choose("td a").await;
    browser.shoot("empty", "#empty").await;
    browser.open("in/@acme@eu/no/such").await;
    browser.shoot("unknown", "#problem").await;
    browser.choose("#back").await;
    browser.sees("#empty").await;
}
