//! The example service, over HTTP.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

struct Service {
    process: Child,
    printed: Lines<BufReader<ChildStdout>>,
    address: String,
}

impl Service {
    fn start() -> Self {
        let mut process = Command::new(env!("CARGO_BIN_EXE_service"))
            .arg("127.0.0.1:0")
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let printed = BufReader::new(process.stdout.take().unwrap()).lines();
        let mut service = Self {
            process,
            printed,
            address: String::new(),
        };
        service.address = service.last_word();
        service
    }

    /// The end of the next line that it prints.
    fn last_word(&mut self) -> String {
        self.printed
            .next()
            .unwrap()
            .unwrap()
            .rsplit(' ')
            .next()
            .unwrap()
            .to_owned()
    }

    /// A GET, or with a body a POST.
    fn call(&self, path: &str, token: &str, body: Option<Value>) -> (u16, Value) {
        let agent = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .build()
            .new_agent();
        let request = ureq::http::Request::builder()
            .method(if body.is_some() { "POST" } else { "GET" })
            .uri(format!("http://{}{path}", self.address))
            .header("authorization", format!("Bearer {token}"))
            .header("content-type", "application/json");
        let mut response = agent
            .run(
                request
                    .body(body.map_or(String::new(), |body| body.to_string()))
                    .unwrap(),
            )
            .unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        (
            response.status().as_u16(),
            serde_json::from_str(&text).unwrap_or(text.into()),
        )
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn a_player_signs_up_logs_in_and_takes_the_lead() {
    let mut service = Service::start();
    service.last_word();
    let sign_up = |tenant: &str, name: &str, email: &str| {
        service
            .call(
                &format!("/t/{tenant}/accounts"),
                "",
                Some(json!({"name": name, "email": email})),
            )
            .0
    };
    assert_eq!(
        [
            sign_up("acme", "a", "a@example.com"),
            sign_up("acme", "b", "b@example.com")
        ],
        [200, 200]
    );
    assert_eq!(
        [
            sign_up("acme", "c", "A@example.com"),
            sign_up("acme", "c", "c"),
            sign_up("other", "c", "a@example.com")
        ],
        [409, 400, 200]
    );

    assert_eq!(
        service
            .call(
                "/t/acme/login",
                "",
                Some(json!({"email": " A@Example.com"}))
            )
            .0,
        202
    );
    let token = service.last_word();
    assert_eq!(
        service.call("/t/acme/me", &token, None).1["account"]["name"],
        "a"
    );
    assert_eq!(service.call("/t/other/me", &token, None).0, 401);
    assert_eq!(
        service.call("/t/acme/score", &token, Some(json!(5))).1["rank"],
        1
    );

    let first = service.call("/t/acme/leaders?limit=1", "", None).1;
    let second = service
        .call(
            &format!("/t/acme/leaders?after={}", first["next"].as_str().unwrap()),
            "",
            None,
        )
        .1;
    assert_eq!(
        (
            &first["rows"][0]["score"],
            &second["rows"][0]["name"],
            &second["next"]
        ),
        (&json!(5), &json!("b"), &Value::Null)
    );
    assert_eq!(service.call("/t/acme/leaders?after=x", "", None).0, 400);

    assert_eq!(
        service.call("/t/acme/catalogue/1", "", None).1["name"],
        "anvil"
    );
    assert_eq!(service.call("/t/other/catalogue/1", "", None).0, 404);
    assert_eq!(service.call("/admin/overview", "", None).0, 401);
}
