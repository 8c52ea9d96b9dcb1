//! The few commands that the tour needs, in Chromium and in Firefox.

use std::os::unix::fs::MetadataExt;
use std::process::Stdio;

use base64::prelude::{BASE64_STANDARD, Engine};
use fantoccini::actions::{
    InputSource, KeyAction, KeyActions, MOUSE_BUTTON_LEFT, MouseActions, PointerAction,
};
use fantoccini::key::Key;
use fantoccini::{Client, ClientBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};
use tempfile::TempDir;
use testkit::{Port, eventually};
use tokio::process::{Child, Command};

use crate::marionette::Marionette;

enum Session {
    Chromium(Client),
    Firefox(Marionette),
}

pub struct Driver {
    session: Session,
    pub theme: &'static str,
    process: Child,
    _profile: TempDir,
}

async fn listening(command: &mut Command, port: &Port) -> Child {
    let process = command.stdout(Stdio::null()).kill_on_drop(true).spawn();
    let (process, address) = (process.unwrap(), ("127.0.0.1", port.number));
    eventually("the browser listens", async || {
        tokio::net::TcpStream::connect(address).await.is_ok()
    })
    .await;
    process
}

impl Driver {
    /// It has the light theme.
    pub async fn chromium() -> Self {
        let (port, profile) = (Port::reserve(), tempfile::tempdir().unwrap());
        let mut command = Command::new("chromedriver");
        let process = listening(command.arg(format!("--port={}", port.number)), &port).await;
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --window-size=1280,1000 \
                     --blink-settings=preferredColorScheme=1";
        let mut args: Vec<_> = flags.split(' ').map(str::to_owned).collect();
        args.push(format!("--user-data-dir={}", profile.path().display()));
        // Chromium does not start its sandbox as root.
        let is_root = profile.path().metadata().unwrap().uid() == 0;
        args.extend(is_root.then(|| "--no-sandbox".to_owned()));
        let options = ("goog:chromeOptions".to_owned(), json!({ "args": args }));
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities([options].into_iter().collect());
        let client = builder
            .connect(&format!("http://127.0.0.1:{}", port.number))
            .await;
        Self {
            session: Session::Chromium(client.unwrap()),
            theme: "light",
            process,
            _profile: profile,
        }
    }

    /// It has the dark theme.
    pub async fn firefox() -> Self {
        let (port, profile) = (Port::reserve(), tempfile::tempdir().unwrap());
        let preferences = [
            ("marionette.port", json!(port.number)),
            ("layout.css.prefers-color-scheme.content-override", json!(0)),
            // Whatever it would fetch in the background stays on this machine.
            ("network.dns.forceResolve", json!("127.0.0.1")),
            ("network.trr.mode", json!(5)),
            ("network.proxy.type", json!(0)),
            ("network.captive-portal-service.enabled", json!(false)),
            ("network.connectivity-service.enabled", json!(false)),
        ];
        let lines = preferences.map(|(name, value)| format!("user_pref({name:?}, {value});\n"));
        std::fs::write(profile.path().join("user.js"), lines.concat()).unwrap();
        let mut command = Command::new("firefox");
        command.args(["--headless", "--marionette", "--no-remote", "--profile"]);
        command.arg(profile.path()).env("HOME", profile.path());
        let process = listening(&mut command, &port).await;
        Self {
            session: Session::Firefox(Marionette::connect(port.number).await),
            theme: "dark",
            process,
            _profile: profile,
        }
    }

    pub async fn execute(&self, script: &str) -> Result<Value, String> {
        match &self.session {
            Session::Chromium(client) => {
                (client.execute(script, Vec::new()).await).map_err(|error| error.to_string())
            }
            Session::Firefox(firefox) => {
                firefox
                    .send("ExecuteScript", json!({ "script": script, "args": [] }))
                    .await
            }
        }
    }

    pub async fn goto(&self, url: &str) {
        match &self.session {
            Session::Chromium(client) => client.goto(url).await.unwrap(),
            Session::Firefox(firefox) => {
                _ = firefox
                    .send("Navigate", json!({ "url": url }))
                    .await
                    .unwrap()
            }
        }
    }

    /// The page may be gone before the key is released, so an error is no failure.
    pub async fn press_enter(&self) {
        let value = Key::Enter.into();
        match &self.session {
            Session::Chromium(client) => {
                let keys = KeyActions::new("keyboard".to_owned())
                    .then(KeyAction::Down { value })
                    .then(KeyAction::Up { value });
                _ = client.perform_actions(keys).await;
            }
            Session::Firefox(firefox) => {
                let actions =
                    ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": value }));
                let keys = json!({ "type": "key", "id": "keyboard", "actions": actions });
                _ = firefox
                    .send("PerformActions", json!({ "actions": [keys] }))
                    .await;
            }
        }
    }

    pub async fn click(&self, x: f64, y: f64) {
        let (button, duration) = (MOUSE_BUTTON_LEFT, None);
        match &self.session {
            Session::Chromium(client) => {
                let click = MouseActions::new("mouse".to_owned())
                    .then(PointerAction::MoveTo { duration, x, y })
                    .then(PointerAction::Down { button })
                    .then(PointerAction::Up { button });
                client.perform_actions(click).await.unwrap();
            }
            Session::Firefox(firefox) => {
                let mouse = json!({ "type": "pointer", "id": "mouse", "actions": [
                    { "type": "pointerMove", "x": x.round(), "y": y.round() },
                    { "type": "pointerDown", "button": button },
                    { "type": "pointerUp", "button": button },
                ] });
                firefox
                    .send("PerformActions", json!({ "actions": [mouse] }))
                    .await
                    .unwrap();
            }
        }
    }

    /// Firefox's window is at least 500 pixels wide.
    pub fn can_be_narrow(&self) -> bool {
        matches!(self.session, Session::Chromium(_))
    }

    pub async fn resize(&self, width: u32, height: u32) {
        match &self.session {
            Session::Chromium(client) => client.set_window_size(width, height).await.unwrap(),
            Session::Firefox(firefox) => {
                let size = json!({ "width": width, "height": height });
                firefox.send("SetWindowRect", size).await.unwrap();
            }
        }
    }

    pub async fn screenshot(&self) -> Vec<u8> {
        match &self.session {
            Session::Chromium(client) => client.screenshot().await.unwrap(),
            Session::Firefox(firefox) => {
                let png = firefox
                    .send("TakeScreenshot", json!({ "full": false }))
                    .await;
                BASE64_STANDARD
                    .decode(png.unwrap().as_str().unwrap())
                    .unwrap()
            }
        }
    }

    pub async fn close(mut self) {
        if let Session::Chromium(client) = self.session {
            client.close().await.unwrap();
        }
        self.process.kill().await.unwrap();
    }
}
