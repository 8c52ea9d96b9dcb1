//! Runs the helpdesk on loopback, with a server of its own, and talks to it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use base64::prelude::*;
use serde_json::{Value, json};

const OPERATOR_TOKEN: &str = "a token for the tests";

pub struct Service {
    process: Child,
    address: String,
    /// What it has asked of the services outside it.
    calls: Arc<Mutex<Vec<Value>>>,
}

impl Service {
    pub fn start() -> Self {
        let mut process = Command::new(env!("CARGO_BIN_EXE_helpdesk"))
            .arg("127.0.0.1:0")
            .env("HELPDESK_TOKEN", OPERATOR_TOKEN)
            .env_remove("REDIS_URL")
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut printed = BufReader::new(process.stdout.take().unwrap()).lines();
        let address = printed
            .next()
            .unwrap()
            .unwrap()
            .replace("listening on ", "");
        let calls = Arc::new(Mutex::new(Vec::new()));
        let heard = calls.clone();
        thread::spawn(move || {
            for line in printed.map_while(Result::ok) {
                heard
                    .lock()
                    .unwrap()
                    .push(serde_json::from_str(&line).unwrap());
            }
        });
        Self {
            process,
            address,
            calls,
        }
    }

    pub fn client(&self, token: &str) -> Client {
        Client {
            address: self.address.clone(),
            authorization: format!("Bearer {token}"),
        }
    }

    pub fn operator(&self) -> Client {
        self.client(OPERATOR_TOKEN)
    }

    /// The operator, logged in as a browser does.
    pub fn browser(&self) -> Client {
        let login = BASE64_STANDARD.encode(format!("operator:{OPERATOR_TOKEN}"));
        Client {
            address: self.address.clone(),
            authorization: format!("Basic {login}"),
        }
    }

    /// Makes a tenant that has the customer `buyer@example.com`, and logs its manager in.
    pub fn tenant(&self, name: &str) -> Client {
        self.operator()
            .post("/operator/tenants", json!({"name": name}))
            .is(201);
        self.staff(name)
    }

    /// The same, for a tenant that exists.
    pub fn staff(&self, tenant: &str) -> Client {
        let manager = self.agent(tenant, &format!("manager@{tenant}.example"), true);
        manager
            .post(
                "/customers",
                json!({"email": "buyer@example.com", "name": "Buyer"}),
            )
            .is(201);
        manager
    }

    /// Makes an agent, and logs in with the token that is mailed.
    pub fn agent(&self, tenant: &str, email: &str, manager: bool) -> Client {
        let path = format!("/operator/tenants/{tenant}/agents");
        self.operator()
            .post(&path, json!({"email": email, "manager": manager}))
            .is(201);
        let mail = json!({"to": email, "subject": "Your token"});
        let earlier = self.calls(&mail).len();
        self.client("")
            .post("/login", json!({"tenant": tenant, "email": email}))
            .is(202);
        self.client(text(&self.await_calls(earlier + 1, &mail)[earlier]["text"]))
    }

    /// The calls so far that have all the members of `like`.
    pub fn calls(&self, like: &Value) -> Vec<Value> {
        let like = like.as_object().unwrap();
        let mut calls = self.calls.lock().unwrap().clone();
        calls.retain(|call| like.iter().all(|(name, value)| call[name] == *value));
        calls
    }

    /// The same, once there are at least `count`.
    pub fn await_calls(&self, count: usize, like: &Value) -> Vec<Value> {
        eventually(|| Some(self.calls(like)).filter(|calls| calls.len() >= count))
    }

    /// The sum of a metric's series that have this label.
    pub fn metric(&self, name: &str, label: &str) -> f64 {
        let page = self.operator().get("/operator/metrics").is(200);
        let series = text(&page)
            .lines()
            .filter(|line| line.starts_with(name) && line.contains(label));
        series
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub struct Client {
    address: String,
    authorization: String,
}

impl Client {
    pub fn get(&self, path: &str) -> Answer {
        self.send("GET", path, Value::Null)
    }

    pub fn post(&self, path: &str, body: Value) -> Answer {
        self.send("POST", path, body)
    }

    pub fn send(&self, method: &str, path: &str, body: Value) -> Answer {
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .timeout_global(Some(PATIENCE))
            .proxy(None);
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("http://{}{path}", self.address))
            .header("authorization", &self.authorization)
            .header("content-type", "application/json")
            .body(if body.is_null() {
                String::new()
            } else {
                body.to_string()
            });
        let mut response = config.build().new_agent().run(request.unwrap()).unwrap();
        let body = response.body_mut().read_to_string().unwrap();
        Answer {
            status: response.status().as_u16(),
            body: serde_json::from_str(&body).unwrap_or(body.into()),
        }
    }

    /// Opens a ticket for `buyer@example.com`, and gives its path.
    pub fn open(&self, title: &str) -> String {
        self.open_for("buyer@example.com", title)
    }

    pub fn open_for(&self, customer: &str, title: &str) -> String {
        let id = self
            .post("/tickets", json!({"customer": customer, "title": title}))
            .is(201);
        format!("/tickets/{}", text(&id))
    }

    pub fn comment(&self, ticket: &str, text: &str) -> Answer {
        self.post(&format!("{ticket}/comments"), json!({"text": text}))
    }

    /// Takes or closes a ticket.
    pub fn act(&self, ticket: &str, action: &str) -> Answer {
        self.post(&format!("{ticket}/{action}"), Value::Null)
    }

    /// One field of each row of a listing.
    pub fn column(&self, path: &str, field: &str) -> Vec<Value> {
        let page = self.get(path).is(200);
        let rows = page["rows"].as_array().unwrap();
        rows.iter().map(|row| row[field].clone()).collect()
    }

    /// What the path gives once its run has finished.
    pub fn finished(&self, path: &str) -> Value {
        eventually(|| Some(self.get(path).is(200)).filter(|run| run["status"] == "finished"))
    }
}

#[must_use]
pub struct Answer {
    pub status: u16,
    body: Value,
}

impl Answer {
    /// Checks the status, and gives the body.
    #[track_caller]
    pub fn is(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }
}

const PATIENCE: Duration = Duration::from_secs(30);

/// Waits until `look` gives something.
#[track_caller]
pub fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "it did not happen in time");
        thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
