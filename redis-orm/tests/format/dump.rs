//! A server's contents as commands: one to a line, with each argument percent-encoded.

use std::time::UNIX_EPOCH;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use testkit::Server;

const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');

/// Deadlines that are nearer than this would make a dump depend on the day that it is loaded. A key's
/// own is left out, and one in a sorted set becomes [`LONG_AGO`].
const YEAR_MS: i64 = 365 * 24 * 3600 * 1000;

/// In the year 2001.
const LONG_AGO: f64 = 1e12;

fn scores_and_members(server: &Server, key: &str) -> Vec<Vec<u8>> {
    let now = UNIX_EPOCH.elapsed().unwrap().as_millis() as f64;
    let members: Vec<(Vec<u8>, f64)> = server.run(&["ZRANGE", key, "0", "-1", "WITHSCORES"]);
    let words = |(member, score): (Vec<u8>, f64)| {
        let is_near = (score - now).abs() < YEAR_MS as f64;
        let score = if is_near { LONG_AGO } else { score };
        [score.to_string().into_bytes(), member]
    };
    members.into_iter().flat_map(words).collect()
}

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
            "zset" => write("ZADD", scores_and_members(server, &key)),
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
