//! A server's contents as commands: one to a line, with each argument percent-encoded.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use testkit::Server;

const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');

/// Deadlines that are nearer than this would pass, and are left out.
const YEAR_MS: i64 = 365 * 24 * 3600 * 1000;

pub fn save(server: &Server) -> String {
    let mut lines = String::new();
    for key in server.keys("*") {
        let read = |command: &[&str]| {
            server.run::<Vec<Vec<u8>>>(&[&command[..1], &[&key], &command[1..]].concat())
        };
        let mut write = |command: &str, args: Vec<Vec<u8>>| {
            let words = [command.into(), key.clone().into_bytes()]
                .into_iter()
                .chain(args);
            lines += &words
                .map(|word| percent_encode(&word, ESCAPED).to_string())
                .collect::<Vec<_>>()
                .join(" ");
            lines.push('\n');
        };
        match server.run::<String>(&["TYPE", &key]).as_str() {
            "string" => write("SET", read(&["MGET"])),
            "hash" => write("HSET", read(&["HGETALL"])),
            "list" => write("RPUSH", read(&["LRANGE", "0", "-1"])),
            "zset" => write(
                "ZADD",
                read(&["ZRANGE", "0", "-1", "WITHSCORES"])
                    .into_iter()
                    .rev()
                    .collect(),
            ),
            other => assert_eq!(other, "none"),
        }
        if server.run::<i64>(&["PTTL", &key]) > YEAR_MS {
            write(
                "PEXPIREAT",
                vec![server.run::<i64>(&["PEXPIRETIME", &key]).to_string().into()],
            );
        }
    }
    lines
}

pub fn load(server: &Server, lines: &str) {
    let mut connection = redis::Client::open(server.url())
        .unwrap()
        .get_connection()
        .unwrap();
    for line in lines.lines() {
        let words: Vec<Vec<u8>> = line
            .split(' ')
            .map(|word| percent_decode_str(word).collect())
            .collect();
        redis::Cmd::new().arg(words).exec(&mut connection).unwrap();
    }
}
