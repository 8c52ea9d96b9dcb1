//! Values that cannot be stored or read, sizes past the limits, and data of another layout.

use std::collections::HashMap;

use redis_orm::prelude::*;
use redis_orm::{Error, Payload};
use testkit::Bed;

use crate::support::*;

const MIB: usize = 1 << 20;

struct Give<T>(T);

impl<T: Payload + Send + 'static> Job for Give<T> {
    type Output = T;

    async fn perform(self, _: &JobContext) -> JobResult<T> {
        Ok(self.0)
    }
}

type Exact = (
    u128,
    i64,
    f64,
    f32,
    String,
    Option<Vec<u8>>,
    Option<Option<u8>>,
    HashMap<(u8, u8), u8>,
);

workflow! {
    Carry(value: Exact);
    link Thing(&value.4);
    run Give<Exact>(value) as first;
    run Give<Exact>(item) as again after first for item in [first];
}

fn exact() -> Exact {
    let text = "\"\\\0\n\u{1b}[2J'} null 王:%".to_owned();
    (
        u128::MAX,
        i64::MIN,
        0.1 + 0.2,
        f32::MIN_POSITIVE,
        text,
        Some(vec![]),
        None,
        HashMap::new(),
    )
}

fn carry(change: impl FnOnce(&mut Exact)) -> Carry {
    let mut value = exact();
    change(&mut value);
    Carry { value }
}

#[tokio::test]
async fn values_come_back_exactly() {
    let bed = Bed::new().await;
    let run = bed.db.start(carry(|_| {})).await.unwrap();
    drain(Worker::new(&bed.db).register::<Carry>(())).await;
    assert_eq!(run.output(Carry::AGAIN).await.unwrap(), Some(vec![exact()]));
    let monitor = finished(&run).await;
    assert!(!monitor.to_string().contains('\u{1b}'));
    assert_eq!(monitor.summary.link.unwrap().id, exact().4);
    assert_eq!(
        bed.db
            .runs::<Carry>()
            .link("Thing", exact().4)
            .count()
            .await
            .unwrap(),
        1
    );
}

#[tokio::test]
async fn an_input_that_json_would_change_is_refused() {
    let bed = Bed::new().await;
    for (inputs, expected) in [
        (carry(|value| value.2 = f64::NAN), "cannot hold NaN"),
        (carry(|value| value.3 = f32::INFINITY), "cannot hold inf"),
        (carry(|value| value.6 = Some(None)), "from `None`"),
        (
            carry(|value| value.7 = [((1, 2), 3)].into()),
            "key must be a string",
        ),
    ] {
        let error = bed
            .db
            .start_many([carry(|_| {}), inputs])
            .await
            .unwrap_err();
        assert!(matches!(&error, Error::Encode { field: Some(field), .. } if field == "value"));
        assert!(error.to_string().contains(expected), "{error}");
    }
    assert_eq!(bed.keys(), [""; 0]);
}

#[tokio::test]
async fn a_call_past_a_limit_is_refused() {
    let bed = Bed::new().await;
    let limit = |error| match error {
        Error::TooLarge { limit, .. } => limit,
        other => panic!("{other}"),
    };
    let start = async |inputs: Carry| limit(bed.db.start(inputs).await.unwrap_err());
    assert_eq!(
        start(carry(|value| value.5 = Some(vec![0; MIB / 2]))).await,
        MIB
    );
    assert_eq!(start(carry(|value| value.4 = "x".repeat(1025))).await, 1024);
    assert_eq!(
        limit(
            bed.db
                .start_once("k".repeat(1025), One { n: 0 })
                .await
                .unwrap_err()
        ),
        1024
    );
    assert_eq!(
        limit(
            bed.db
                .start_many((0..).map(|n| One { n }))
                .await
                .unwrap_err()
        ),
        100_000
    );
    assert_eq!(
        limit(bed.db.runs::<One>().limit(501).page().await.unwrap_err()),
        500
    );
    assert_eq!(bed.keys(), [""; 0]);
    let run = bed.db.start(Fan { width: 1 }).await.unwrap();
    assert_eq!(limit(run.items("items", 0..501).await.unwrap_err()), 500);
}

/// It is written as a number and read as a string.
#[derive(serde::Serialize, serde::Deserialize)]
struct Lopsided(#[serde(serialize_with = "as_number")] String);

fn as_number<S: serde::Serializer>(_: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u8(1)
}

#[derive(serde::Serialize, serde::Deserialize)]
#[serde(untagged)]
enum Size {
    Small(u8),
    Large(u64),
}

workflow! {
    #[job(retries = 1)]
    Trouble(divisor: u64);
    run Give<String>("x".repeat(MIB)) as large;
    run Give<String>("x".repeat(MIB - 2)) as largest;
    run Give<f64>(f64::NAN) as nan;
    run Give<u64>(1 / divisor) as panics;
    run Give<u8>(0) as endless for _ in std::iter::repeat(0);
    run Give<u8>(0) as large_item for _ in ["x".repeat(MIB)];
    run Give<Lopsided>(Lopsided(String::new())) as lopsided;
    run Give<Size>(Size::Large(1)) as untagged;
    run Give<u8>("王".repeat(MIB).parse().map_err(|_| anyhow::anyhow!("王".repeat(MIB)))?) as wordy;
}

#[tokio::test]
async fn a_job_with_a_bad_value_fails_with_the_reason_and_the_worker_goes_on() {
    let bed = Bed::new().await;
    let run = bed.db.start(Trouble { divisor: 0 }).await.unwrap();
    drain(Worker::new(&bed.db).register::<Trouble>(()).skip_delays()).await;
    let monitor = end(&run).await;
    for (job, attempts, expected) in [
        (
            "large",
            1,
            "`large` in Trouble is too large: 1048578, and the limit is 1048576",
        ),
        ("nan", 1, "cannot be stored: JSON cannot hold NaN"),
        ("panics", 2, "panicked: attempt to divide by zero"),
        ("endless", 1, "in items, is too large: 1000001"),
        ("large_item", 1, "the limit is 1048576"),
        ("lopsided", 1, "would not read back: invalid type"),
        ("untagged", 1, "would read back changed"),
        ("wordy", 2, "王…"),
    ] {
        let (found, error) = (monitor.job(job).unwrap(), error_of(&monitor, job));
        assert!(
            error.contains(expected) && error.len() < 2100,
            "{job}: {error}"
        );
        assert_eq!(
            (found.state, found.attempts),
            (JobState::Failed, attempts),
            "{job}"
        );
    }
    assert_eq!(
        run.output(Trouble::LARGEST).await.unwrap().unwrap().len(),
        MIB - 2
    );
}

#[tokio::test]
async fn an_output_that_no_longer_decodes_fails_its_readers_with_the_reason() {
    workflow! {
        #[workflow(name = "Retyped")]
        Old;
        run Give<u8>(1) as first;
        #[job(queue = "later")]
        run Give<u8>(first) as reader after first;
    }
    workflow! {
        #[workflow(name = "Retyped")]
        New;
        run Give<String>(String::new()) as first;
        #[job(queue = "later")]
        run Give<String>(first) as reader after first;
    }
    let bed = Bed::new().await;
    let id = bed.db.start(Old).await.unwrap().id();
    drain(Worker::new(&bed.db).register::<Old>(()).queues(["default"])).await;
    drain(Worker::new(&bed.db).register::<New>(())).await;
    let run = bed.db.run::<New>(id).await.unwrap();
    let monitor = end(&run).await;
    let error = error_of(&monitor, "reader");
    assert!(
        error.contains("`first`, cannot be read: invalid type"),
        "{error}"
    );
    assert_eq!(monitor.job("reader").unwrap().attempts, 1);
    assert!(matches!(
        run.output(New::FIRST).await,
        Err(Error::Decode { .. })
    ));
}

#[tokio::test]
async fn an_unknown_or_malformed_id_is_an_error() {
    let bed = Bed::new().await;
    let other = bed
        .db
        .start(Fan { width: 0 })
        .await
        .unwrap()
        .id()
        .to_string();
    for id in ["01ARZ3NDEKTSV4RRFFQ69G5FAV", &other] {
        assert!(matches!(
            bed.db.run::<One>(id).await,
            Err(Error::NotFound { .. })
        ));
    }
    for id in [
        "",
        "7",
        "81ARZ3NDEKTSV4RRFFQ69G5FAV",
        "01ARZ3NDEKTSV4RRFFQ69G5F王",
    ] {
        assert!(matches!(
            bed.db.run::<One>(id).await,
            Err(Error::Parse { .. })
        ));
    }
}

#[tokio::test]
async fn the_number_of_partitions_is_stored_and_another_is_refused() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let with = async |partitions| {
        bed.builder()
            .run_partitions(partitions)
            .connect()
            .await
            .unwrap()
    };
    let run = with(3).await.start(One { n: 1 }).await.unwrap();
    let error = with(4).await.start(One { n: 2 }).await.unwrap_err();
    assert!(
        matches!(&error, Error::Mismatch { reason, .. } if reason.contains("run_partitions(3)"))
    );
    let worker = stage.worker::<One>(&with(4).await);
    assert!(matches!(
        worker.run_until_idle().await,
        Err(Error::Mismatch { .. })
    ));
    stage.drain::<One>(&bed.db).await;
    finished(&run).await;
}

#[tokio::test]
async fn an_unknown_format_is_refused() {
    let (bed, stage) = (Bed::new().await, Stage::default());
    let run = bed.db.start(One { n: 1 }).await.unwrap();
    for key in bed.keys().iter().filter(|key| key.ends_with('}')) {
        let mut command = redis_orm::redis::cmd("HSET");
        command
            .arg(key)
            .arg("layout")
            .arg("3/16")
            .exec_async(&mut bed.db.connection())
            .await
            .unwrap();
    }
    let refused = |error| matches!(error, Error::Format { found, .. } if found == "3");
    assert!(refused(run.status().await.unwrap_err()));
    assert!(refused(bed.db.start(One { n: 2 }).await.unwrap_err()));
    assert!(refused(
        stage
            .worker::<One>(&bed.db)
            .run_until_idle()
            .await
            .unwrap_err()
    ));
}

#[tokio::test]
async fn a_type_may_tidy_its_own_text_when_it_is_read() {
    /// As a decimal does with the sign of a zero.
    #[derive(serde::Serialize, serde::Deserialize)]
    #[serde(from = "String")]
    struct Amount(String);
    impl From<String> for Amount {
        fn from(text: String) -> Self {
            Self(text.replace("-0.00", "0.00"))
        }
    }
    workflow! { Refund(amount: Amount); run Give<String>(amount.0); }
    let (bed, amount) = (Bed::new().await, Amount("-0.00".to_owned()));
    let run = bed.db.start(Refund { amount }).await.unwrap();
    assert_eq!(run.input().await.unwrap().amount.0, "0.00");
}

#[tokio::test]
async fn a_monitor_prints_quotes_and_escapes_control_characters() {
    struct Complain(String);

    impl Job for Complain {
        type Output = ();

        async fn perform(self, _: &JobContext) -> JobResult {
            Err(fatal(JobError::msg(self.0)))
        }
    }

    workflow! {
        Complaint(text: String);
        link Thing(text);
        run Complain(text);
    }

    let bed = Bed::new().await;
    let text = "can't reach \"bob\" in C:\\ हिंदी\n\u{1b}\u{202e}".to_owned();
    let run = bed.db.start(Complaint { text }).await.unwrap();
    drain(Worker::new(&bed.db).register::<Complaint>(())).await;
    let shown = run.monitor().await.unwrap().to_string();
    let expected = r#"can't reach "bob" in C:\ हिंदी\n\u001b\u202e"#;
    assert_eq!(shown.matches(expected).count(), 2, "{shown}");
}

#[tokio::test]
async fn a_value_that_would_read_back_as_a_variant_with_the_same_text_is_refused() {
    #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
    #[serde(untagged)]
    enum Host {
        Address(std::net::Ipv4Addr),
        Name(String),
    }
    let name = |name: &str| Host::Name(name.to_owned());
    workflow! {
        Lookup(host: Host, text: String);
        run Give<Host>(Host::Name(text)) as output;
        run Give<Host>(host) as items for host in [Host::Name(text)];
    }
    let (bed, text) = (Bed::new().await, "10.0.0.1".to_owned());
    let start = |host| {
        bed.db.start(Lookup {
            host,
            text: text.clone(),
        })
    };
    assert!(matches!(
        start(name(&text)).await,
        Err(Error::Encode { .. })
    ));
    let run = start(name("example")).await.unwrap();
    drain(Worker::new(&bed.db).register::<Lookup>(())).await;
    let monitor = end(&run).await;
    for job in ["output", "items"] {
        assert!(
            error_of(&monitor, job).contains("read back changed"),
            "{job}"
        );
    }
}
