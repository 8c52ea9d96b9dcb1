//! The dashboard in headless Chromium, through `chromedriver`. It saves a screenshot of each page.

#[path = "../examples/demo/shop.rs"]
mod shop;

use std::future::pending;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use fantoccini::actions::{
    InputSource, KeyAction, KeyActions, MOUSE_BUTTON_LEFT, MouseActions, PointerAction,
};
use fantoccini::key::Key;
use fantoccini::{Client, ClientBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use redis_orm_console::Dashboard;
use serde_json::json;
use testkit::{Bed, Port, eventually};

struct Browser {
    client: Client,
    theme: &'static str,
}

impl Browser {
    async fn open(driver: &Port, profile: &Path, theme: &'static str) -> Self {
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --window-size=1280,1000";
        let mut args: Vec<_> = flags.split(' ').map(str::to_owned).collect();
        args.push(format!("--user-data-dir={}", profile.join(theme).display()));
        args.push(format!(
            "--blink-settings=preferredColorScheme={}",
            u8::from(theme == "light")
        ));
        // Chromium does not start its sandbox as root.
        args.extend((profile.metadata().unwrap().uid() == 0).then(|| "--no-sandbox".to_owned()));
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities(
            [("goog:chromeOptions".to_owned(), json!({ "args": args }))]
                .into_iter()
                .collect(),
        );
        Self {
            client: builder
                .connect(&format!("http://127.0.0.1:{}", driver.number))
                .await
                .unwrap(),
            theme,
        }
    }

    /// Waits until an expression is true. While a page is being replaced, the driver gives errors.
    async fn waits_for(&self, expression: &str) {
        let script = format!("return Boolean({expression})");
        eventually(expression, async || {
            let outcome = self.client.execute(&script, Vec::new()).await;
            outcome
                .inspect_err(|error| println!("{error}"))
                .is_ok_and(|value| value == true)
        })
        .await;
    }

    async fn sees(&self, selector: &str) {
        self.waits_for(&format!("document.querySelector({selector:?})"))
            .await;
    }

    /// Runs a script on a page that has loaded.
    async fn eval(&self, script: &str) -> serde_json::Value {
        self.client.execute(script, Vec::new()).await.unwrap()
    }

    /// Focuses an element and presses Enter, as someone without a mouse does, and waits for the next page.
    async fn choose(&self, selector: &str) {
        self.sees(selector).await;
        self.eval(&format!(
            "window.isOld = true; document.querySelector({selector:?}).focus()"
        ))
        .await;
        let value = Key::Enter.into();
        let keys = KeyActions::new("keyboard".to_owned())
            .then(KeyAction::Down { value })
            .then(KeyAction::Up { value });
        // The page may be gone before the key is released.
        if let Err(error) = self.client.perform_actions(keys).await {
            println!("{error}");
        }
        self.waits_for("!window.isOld && document.readyState == 'complete'")
            .await;
    }

    /// Clicks with the mouse at the middle of an element, and again at that spot when the next page has come.
    async fn double_click(&self, selector: &str) {
        let spot = format!(
            "window.isOld = true; const box = document.querySelector({selector:?}).getBoundingClientRect(); \
             return [box.x + box.width / 2, box.y + box.height / 2]"
        );
        let (x, y): (f64, f64) = serde_json::from_value(self.eval(&spot).await).unwrap();
        let click = || {
            MouseActions::new("mouse".to_owned())
                .then(PointerAction::MoveTo {
                    duration: None,
                    x,
                    y,
                })
                .then(PointerAction::Down {
                    button: MOUSE_BUTTON_LEFT,
                })
                .then(PointerAction::Up {
                    button: MOUSE_BUTTON_LEFT,
                })
        };
        self.client.perform_actions(click()).await.unwrap();
        self.waits_for("!window.isOld && document.readyState == 'complete'")
            .await;
        // However slow the machine is, the second click comes soon after the first.
        self.eval("if (sessionStorage.lastAction) sessionStorage.lastAction = Date.now() + 1500")
            .await;
        self.client.perform_actions(click()).await.unwrap();
        self.eval("sessionStorage.clear()").await;
    }

    /// Waits for a page to show `selector`, and saves its picture, wide and as on a phone.
    async fn shoot(&self, name: &str, selector: &str) {
        self.sees(selector).await;
        for (width, suffix) in [(390, "-narrow"), (1280, "")] {
            self.client.set_window_size(width, 1000).await.unwrap();
            self.save(&format!("{name}{suffix}")).await;
        }
    }

    async fn save(&self, name: &str) {
        let foreign = self.eval("return performance.getEntriesByType('resource').filter(it => !it.name.startsWith(location.origin)).length").await;
        let too_wide = self
            .eval("return document.documentElement.scrollWidth > innerWidth")
            .await;
        assert_eq!((foreign, too_wide), (json!(0), json!(false)), "{name}");
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("screenshots");
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(
            folder.join(format!("{name}-{}.png", self.theme)),
            self.client.screenshot().await.unwrap(),
        )
        .unwrap();
    }
}

async fn tour(browser: Browser, bed: &Bed, url: &str) {
    let run = bed
        .db
        .start(shop::Billing {
            region: "north".to_owned(),
            shaky: true,
        })
        .await
        .unwrap();
    bed.db.start(shop::Welcome { customer: 7 }).await.unwrap();
    run.wait().await.unwrap();

    browser.client.goto(url).await.unwrap();
    browser.shoot("overview", ".tile.failed").await;
    browser.choose(".tile.failed").await;
    browser.shoot("runs", "#runs .badge.failed").await;
    browser.choose("#runs a.code").await;
    browser.shoot("run", "#graph .job.failed").await;
    assert!(
        browser
            .client
            .source()
            .await
            .unwrap()
            .contains("503 for customer 30")
    );

    browser.choose("#resume").await;
    browser.sees("#status .badge:not(.failed)").await;
    browser
        .eval("window.notReloaded = true; document.querySelector('#job-1').focus()")
        .await;
    browser.sees("#status .finished").await;
    browser.sees("#job-3.succeeded").await;
    assert_eq!(
        browser
            .eval("return [window.notReloaded, document.activeElement.id]")
            .await,
        json!([true, "job-1"])
    );
    browser.choose("#job-2").await;
    browser.shoot("job", "#occurrences").await;

    let run = bed.db.start(shop::Welcome { customer: 8 }).await.unwrap();
    browser
        .client
        .goto(&format!("{url}/run?id={}", run.id()))
        .await
        .unwrap();
    browser.double_click("#stop").await;
    browser.sees("#status .stopped").await;
    assert_eq!(run.status().await.unwrap(), redis_orm::RunStatus::Stopped);
    browser
        .eval("getSelection().selectAllChildren(document.querySelector('#summary dd'))")
        .await;
    run.resume().await.unwrap();
    browser
        .waits_for("!stale.hidden && stale.textContent.includes('selected')")
        .await;
    browser.eval("getSelection().removeAllRanges()").await;
    browser.sees("#stale[hidden]").await;
    run.delete().await.unwrap();
    browser.shoot("stale", "#stale:not([hidden])").await;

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
    browser.client.refresh().await.unwrap();
    browser
        .waits_for("!document.querySelector('.notice.succeeded')")
        .await;
    let prices = bed.db.stored_cache("Price");
    let values = async || {
        let entries = redis_orm_console::typed::entries(&prices, None)
            .await
            .unwrap()
            .rows;
        entries
            .iter()
            .filter(|entry| entry.state == redis_orm::EntryState::Value)
            .count()
    };
    // With a notice on both pages, the second click lands on the next row's button.
    browser.choose("button[name=key]").await;
    let before = values().await;
    browser.double_click("button[name=key]").await;
    assert_eq!(values().await, before - 1);

    browser.choose("nav a[href=runs]").await;
    browser
        .eval("document.querySelector('[name=link]').value = 'User'")
        .await;
    browser.choose("[name=link]").await;
    browser
        .shoot("mistyped", "form.filters ~ form.filters")
        .await;
    browser.client.back().await.unwrap();
    browser
        .waits_for(
            "document.querySelector('#runs') && !document.querySelector('[name=link]').value",
        )
        .await;

    shop::stock(&bed.db.scope("acme").scope("eu"))
        .await
        .unwrap();
    browser.choose("nav a[href=scopes]").await;
    browser.shoot("scopes", "td a").await;
    browser.choose("td a").await;
    browser.shoot("empty", "#empty").await;
    browser
        .client
        .goto(&format!("{url}/in/@acme@eu/no/such"))
        .await
        .unwrap();
    browser.shoot("unknown", "#problem").await;
    browser.choose("#back").await;
    browser.sees("#empty").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_run_is_opened_resumed_and_watched_to_its_end_from_the_keyboard() {
    let (port, profile) = (Port::reserve(), tempfile::tempdir().unwrap());
    let _driver = tokio::process::Command::new("chromedriver")
        .arg(format!("--port={}", port.number))
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    eventually("chromedriver listens", async || {
        tokio::net::TcpStream::connect(("127.0.0.1", port.number))
            .await
            .is_ok()
    })
    .await;
    for theme in ["light", "dark"] {
        let bed = Bed::new().await;
        shop::stock(&bed.db).await.unwrap();
        tokio::spawn(shop::worker(&bed.db, Duration::from_millis(100)).run_until(pending::<()>()));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/admin", listener.local_addr().unwrap());
        let app =
            axum::Router::new().nest_service("/admin", Dashboard::new(bed.db.clone()).router());
        tokio::spawn(axum::serve(listener, app).into_future());

        // The browser is closed even if the tour fails.
        let browser = Browser::open(&port, profile.path(), theme).await;
        let client = browser.client.clone();
        let toured = futures_util::FutureExt::catch_unwind(std::panic::AssertUnwindSafe(tour(
            browser, &bed, &url,
        )))
        .await;
        client.close().await.unwrap();
        toured.unwrap();
    }
}
