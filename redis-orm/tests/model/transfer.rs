//! Copying records out and in, times in ids, and migrating every scope.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures_util::{TryStreamExt, stream};
use redis_orm::prelude::*;
use redis_orm::{Error, Exported};
use testkit::Bed;

use crate::fixtures::*;

#[model(shards = 2)]
#[derive(Debug, PartialEq)]
struct Blob {
    bytes: Vec<u8>,
    size: u8,
    #[field(created)]
    created: SystemTime,
}

#[tokio::test]
async fn an_import_restores_an_export_and_reports_each_bad_record() {
    let bed = Bed::new().await;
    let (from, to) = (bed.db.table::<Blob>(), bed.db.scope("copy").table::<Blob>());
    let blobs = [&b"\xff"[..], br"\xff", br"\\", "é".as_bytes()].map(|bytes| Blob {
        bytes: bytes.into(),
        size: 1,
        created: UNIX_EPOCH,
    });
    fill(&from, blobs).await;
    let first = from.all().ids().await.unwrap()[0];
    from.expire(first, HOUR).await.unwrap();
    by_hand::<()>(&bed.db, &["HSET", &from.key(first), "newer", "kept"]).await;
    let exported: Vec<Exported> = from.export().try_collect().await.unwrap();

    let mut lines = Vec::from_iter(
        exported
            .iter()
            .map(|record| serde_json::to_string(record).unwrap()),
    );
    lines.insert(1, "{".into());
    lines.insert(2, lines[2].replace(r#""size":"1""#, r#""size":"many""#));
    lines.push(lines[0].clone());
    lines.push(lines[5].replace("null", "1"));
    let parsed = stream::iter(lines.iter().map(|line| serde_json::from_str(line)));
    let report = to.import(parsed).await.unwrap();
    assert_eq!((report.created, report.expired, report.failed), (4, 1, 3));
    assert!(matches!(
        report.failures[..],
        [
            (1, Error::Decode { .. }),
            (2, Error::Decode { .. }),
            (6, Error::Exists { .. })
        ]
    ));
    assert_eq!(
        to.all().list().await.unwrap(),
        from.all().list().await.unwrap()
    );
    assert_eq!(to.export().try_collect::<Vec<_>>().await.unwrap(), exported);
    assert_clean(&to).await;
}

#[model(id = ["sensor", "at"])]
struct Reading {
    sensor: u8,
    at: SystemTime,
}

#[tokio::test]
async fn a_time_can_be_part_of_an_id() {
    let bed = Bed::new().await;
    let readings = bed.db.table::<Reading>();
    let times = [
        UNIX_EPOCH - HOUR,
        UNIX_EPOCH,
        UNIX_EPOCH + Duration::from_nanos(1),
        SystemTime::now(),
    ];
    fill(
        &readings,
        times.iter().rev().map(|&at| Reading { sensor: 1, at }),
    )
    .await;
    assert_eq!(readings.all().ids().await.unwrap(), times.map(|at| (1, at)));
    assert!(readings.exists((1, times[2])).await.unwrap());
}

#[tokio::test]
async fn every_scope_that_has_the_table_is_migrated() {
    let bed = Bed::new().await;
    let scopes = [
        bed.db.clone(),
        bed.db.scope("a"),
        bed.db.scope("b").scope("c:}"),
    ];
    for scope in &scopes {
        scope.table().create(old_item(1)).await.unwrap();
    }
    bed.db.scope("d").table().create(user(1)).await.unwrap();
    let mut done = Vec::new();
    let migrate = bed.db.migrate_scopes::<Item>(|scope, progress| {
        done.extend((progress.done > 0).then(|| scope.join("/")))
    });
    assert_eq!(migrate.await.unwrap(), 3);
    assert_eq!(done, ["", "a", "b/c:}"]);
    assert_eq!(
        scopes[2]
            .table()
            .find(Item::STAMP.eq(1))
            .count()
            .await
            .unwrap(),
        1
    );
    assert_eq!(bed.db.scope("d").tables().await.unwrap().len(), 1);
}
