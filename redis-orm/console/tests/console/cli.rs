//! Running the command.

use std::process::Stdio;

use serde_json::Value;
use testkit::{Bed, within};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

pub struct Cli {
    url: String,
    prefix: String,
}

#[derive(Debug)]
pub struct Ended {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Cli {
    pub fn on(bed: &Bed) -> Self {
        Self {
            url: bed.servers()[0].url(),
            prefix: bed.prefix.clone(),
        }
    }

    pub fn at(url: String) -> Self {
        Self {
            url,
            prefix: "orm".to_owned(),
        }
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_redis-orm"));
        command
            .env("REDIS_URL", &self.url)
            .env_remove("REDIS_ORM_DASHBOARD_TOKEN")
            .env_remove("REDIS_PASSWORD")
            .args(args)
            .args(["--prefix", &self.prefix]);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        command
    }

    pub async fn answering(&self, answer: &str, args: &[&str]) -> Ended {
        let mut child = self.command(args).spawn().unwrap();
        let _ = child
            .stdin
            .take()
            .unwrap()
            .write_all(answer.as_bytes())
            .await;
        let output = within("the command ends", child.wait_with_output())
            .await
            .unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ended {
            code: output.status.code().unwrap(),
            out,
            err,
        }
    }

    pub async fn run(&self, args: &[&str]) -> Ended {
        self.answering("", args).await
    }

    pub async fn text(&self, args: &[&str]) -> String {
        let ended = self.run(args).await;
        assert_eq!(ended.code, 0, "{args:?}: {ended:?}");
        ended.out
    }

    pub async fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(
            self.text(&[args, &["--json"]].concat())
                .await
                .lines()
                .last()
                .unwrap(),
        )
        .unwrap()
    }
}
