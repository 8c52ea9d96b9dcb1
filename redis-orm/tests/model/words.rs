//! Searching text as people type it.

use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::Bed;

use crate::fixtures::*;

#[model]
struct Note {
    id: usize,
    #[field(words)]
    text: Option<String>,
}

#[tokio::test]
async fn text_is_found_however_it_is_typed() {
    let texts = [
        "Caf\u{e9} cr\u{e8}me",
        "CAFE\u{301} noir",
        "Große Straße",
        "Don’t re-print page 3.14!",
        "printer™ 🖨️ jam🔥",
        "我爱北京天安门",
        "東京のプリンターが故障",
        "🔥 …",
        "ŁÓDŹ İstanbul",
        "かき",
        "काम",
    ];
    let bed = Bed::new().await;
    let notes = bed.db.table::<Note>();
    let texts = texts
        .map(|text| Some(text.into()))
        .into_iter()
        .chain([None]);
    fill(
        &notes,
        texts.enumerate().map(|(id, text)| Note { id, text }),
    )
    .await;
    let found: [(&str, &[usize]); 17] = [
        ("cafe", &[0, 1]),
        ("CRE\u{300}ME café", &[0]),
        ("STRASSE", &[2]),
        ("don't", &[3]),
        ("print", &[3]),
        ("re print 3.14", &[3]),
        ("3", &[]),
        ("jam printer", &[4]),
        ("北京", &[5]),
        ("京", &[5, 6]),
        ("ﾌﾟﾘﾝﾀｰ 故障", &[6]),
        ("🔥", &[]),
        ("", &[]),
        ("lodz istanbul", &[8]),
        ("かぎ", &[]),
        ("कम", &[]),
        ("काम", &[10]),
    ];
    for (typed, ids) in found {
        assert_eq!(
            notes.find(Note::TEXT.matches(typed)).ids().await.unwrap(),
            ids,
            "{typed}"
        );
    }
    assert_eq!(
        notes
            .find(Note::TEXT.matches_prefix("Pri"))
            .ids()
            .await
            .unwrap(),
        [3, 4]
    );
    assert_eq!(
        notes
            .find(Note::TEXT.matches_prefix("c"))
            .count()
            .await
            .unwrap(),
        2
    );
    assert_eq!(
        notes
            .find(Note::TEXT.matches_prefix("pri jam"))
            .count()
            .await
            .unwrap(),
        0
    );
    assert_eq!(
        notes.find(!Note::TEXT.matches("")).count().await.unwrap(),
        12
    );
    assert_clean(&notes).await;
}

#[tokio::test]
async fn a_record_may_have_two_thousand_distinct_words() {
    let bed = Bed::new().await;
    let notes = bed.db.table::<Note>();
    let note = |words| Note {
        id: 1,
        text: Some((0..words).map(|n| format!("w{n} W{n} ")).collect()),
    };
    let message = refused!(notes.create(note(2001)).await, Error::TooLarge { .. });
    assert!(message.contains("`text`, in distinct words"), "{message}");
    notes.create(note(2000)).await.unwrap();
    assert_eq!(
        notes
            .find(Note::TEXT.matches("w1999 w0"))
            .count()
            .await
            .unwrap(),
        1
    );
    notes.upsert(note(3)).await.unwrap();
    assert_clean(&notes).await;
}

#[tokio::test]
async fn words_of_any_frequencies_are_found_together_in_either_direction() {
    let bed = Bed::new().await;
    let notes = bed.db.table::<Note>();
    let words = |id: usize| {
        [2, 7, 9, 11, 50]
            .into_iter()
            .filter(move |&n| id.is_multiple_of(n))
    };
    let note = |id| Note {
        id,
        text: Some(words(id).map(|n| format!("w{n} ")).collect()),
    };
    fill(&notes, (0..8000).map(note)).await;
    for wanted in [&[7, 9][..], &[2, 50], &[7, 9, 11], &[2, 7]] {
        let text = String::from_iter(wanted.iter().map(|n| format!("w{n} ")));
        let mut ids = Vec::from_iter(
            (0..8000_usize).filter(|id| wanted.iter().all(|&n| id.is_multiple_of(n))),
        );
        for sort in [Note::ID.asc(), Note::ID.desc()] {
            let found = || notes.find(Note::TEXT.matches(&text)).order_by(sort);
            assert_eq!(found().ids().await.unwrap(), ids);
            assert_eq!(found().offset(3).limit(5).ids().await.unwrap(), ids[3..8]);
            assert_eq!(found().count().await.unwrap(), ids.len());
            ids.reverse();
        }
    }
}
