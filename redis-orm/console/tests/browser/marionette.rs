//! Firefox's own remote protocol, which carries WebDriver's commands. Debian has no `geckodriver` to speak it.

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::Mutex;

/// Each message is its length, a colon and JSON.
pub struct Marionette(Mutex<BufReader<TcpStream>>);

impl Marionette {
    pub async fn connect(port: u16) -> Self {
        let mut stream = BufReader::new(TcpStream::connect(("127.0.0.1", port)).await.unwrap());
        receive(&mut stream).await;
        let this = Self(Mutex::new(stream));
        this.send("NewSession", json!({})).await.unwrap();
        this
    }

    pub async fn send(&self, command: &str, parameters: Value) -> Result<Value, String> {
        let request = json!([0, 1, format!("WebDriver:{command}"), parameters]).to_string();
        let mut stream = self.0.lock().await;
        let framed = format!("{}:{request}", request.len());
        stream.write_all(framed.as_bytes()).await.unwrap();
        let mut reply = receive(&mut stream).await;
        match &reply[2] {
            Value::Null => Ok(reply[3]["value"].take()),
            error => Err(error["message"].to_string()),
        }
    }
}

async fn receive(stream: &mut BufReader<TcpStream>) -> Value {
    let mut length = Vec::new();
    stream.read_until(b':', &mut length).await.unwrap();
    let length = str::from_utf8(&length).unwrap().trim_end_matches(':');
    let mut json = vec![0; length.parse().unwrap()];
    stream.read_exact(&mut json).await.unwrap();
    serde_json::from_slice(&json).unwrap()
}
