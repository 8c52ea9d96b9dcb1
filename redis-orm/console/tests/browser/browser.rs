//! Using pages as a person does.

use std::path::Path;

use serde_json::{Value, json};
use testkit::eventually;

use crate::driver::Driver;

pub struct Browser<'a> {
    pub driver: &'a Driver,
    /// Where the dashboard is, with no last slash.
    pub url: String,
}

impl Browser<'_> {
    pub async fn open(&self, page: &str) {
        self.driver.goto(&format!("{}/{page}", self.url)).await;
    }

    /// Waits until an expression is true. While a page is being replaced, the driver gives errors.
    pub async fn waits_for(&self, expression: &str) {
        let script = format!("return Boolean({expression})");
        eventually(expression, async || {
            let outcome = self.driver.execute(&script).await;
            outcome
                .inspect_err(|error| println!("{error}"))
                .is_ok_and(|value| value == true)
        })
        .await;
    }

    pub async fn sees(&self, selector: &str) {
        self.waits_for(&format!("document.querySelector({selector:?})"))
            .await;
    }

    pub async fn reads(&self, text: &str) {
        self.waits_for(&format!("document.body.innerText.includes({text:?})"))
            .await;
    }

    /// Runs a script on a page that has loaded.
    pub async fn eval(&self, script: &str) -> Value {
        self.driver.execute(script).await.unwrap()
    }

    /// Runs a script that leaves the page, and waits for the next.
    pub async fn leaves_by(&self, script: &str) {
        _ = self
            .driver
            .execute(&format!("document.body.dataset.old = 1; {script}"))
            .await;
        self.next_page().await;
    }

    async fn next_page(&self) {
        self.waits_for("!document.body.dataset.old && document.readyState == 'complete'")
            .await;
    }

    pub async fn fill(&self, field: &str, value: &str) {
        let find = format!("document.querySelector('[name={field}]:not([type=hidden])')");
        self.waits_for(&find).await;
        self.eval(&format!("{find}.value = {value:?}")).await;
    }

    /// Focuses an element and presses Enter, as someone without a mouse does, and waits for the next page.
    pub async fn choose(&self, selector: &str) {
        self.sees(selector).await;
        self.eval(&format!(
            "document.body.dataset.old = 1; document.querySelector({selector:?}).focus(); \
             addEventListener('pagehide', () => delete document.body.dataset.old)"
        ))
        .await;
        self.driver.press_enter().await;
        self.next_page().await;
    }

    /// Clicks with the mouse at the middle of an element, and again at that spot when the next page has come.
    pub async fn double_click(&self, selector: &str) {
        self.sees(selector).await;
        let spot = format!(
            "document.body.dataset.old = 1; const box = document.querySelector({selector:?}).getBoundingClientRect(); \
             return [box.x + box.width / 2, box.y + box.height / 2]"
        );
        let (x, y) = serde_json::from_value(self.eval(&spot).await).unwrap();
        self.driver.click(x, y).await;
        self.next_page().await;
        self.waits_for("!document.querySelector('[data-unanswered]')")
            .await;
        // However slow the machine is, the second click comes soon after the first.
        self.eval("if (sessionStorage.lastAction) sessionStorage.lastAction = Date.now() + 60000")
            .await;
        self.driver.click(x, y).await;
        self.eval("sessionStorage.clear()").await;
    }

    /// Waits for a page to show `selector`, and saves its picture, wide and if possible as on a phone.
    pub async fn shoot(&self, name: &str, selector: &str) {
        self.sees(selector).await;
        if self.driver.can_be_narrow() {
            self.driver.resize(390, 1200).await;
            self.save(&format!("{name}-narrow")).await;
        }
        self.driver.resize(1280, 1200).await;
        self.save(name).await;
    }

    async fn save(&self, name: &str) {
        let faults = "return [performance.getEntriesByType('resource').filter(it => !it.name.startsWith(location.origin)).length, \
                      document.documentElement.scrollWidth > innerWidth]";
        assert_eq!(
            self.eval(faults).await,
            json!([0, false]),
            "{name} loads from elsewhere, or is too wide"
        );
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("screenshots");
        std::fs::create_dir_all(&folder).unwrap();
        let file = folder.join(format!("{name}-{}.png", self.driver.theme));
        std::fs::write(file, self.driver.screenshot().await).unwrap();
    }
}
