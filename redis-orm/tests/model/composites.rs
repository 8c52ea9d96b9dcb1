//! What composite indexes, second sort keys and aggregates cost, and reads that may not write.

use redis_orm::Error;
use redis_orm::prelude::*;
use testkit::{Bed, Server};

use crate::fixtures::*;

#[model(name = "ticket", composite = [("agent", "status", "opened")])]
#[derive(Debug)]
struct Ticket {
    agent: u8,
    status: Status,
    opened: u32,
    minutes: i8,
}

#[model(name = "ticket")]
struct OldTicket {
    agent: u8,
    status: Status,
    opened: u32,
    minutes: i8,
}

fn ticket(n: u32) -> Ticket {
    let status = if n.is_multiple_of(400) {
        Status::Waiting
    } else {
        Status::Success
    };
    Ticket {
        agent: (n % 2) as u8,
        status,
        opened: n / 2,
        minutes: if n < 1000 { 100 } else { -100 },
    }
}

/// The result of a call, and the number of commands that the server ran for it.
async fn with_cost<T>(
    server: &Server,
    call: impl Future<Output = redis_orm::Result<T>>,
) -> (T, usize) {
    server.run::<()>(&["CONFIG", "RESETSTAT"]);
    let result = call.await.unwrap();
    (result, server.info("total_commands_processed").unwrap())
}

#[tokio::test]
async fn a_page_costs_the_page_and_a_count_by_its_groups() {
    let server = Server::start();
    let tickets = server.connect().await.table::<Ticket>();
    fill(&tickets, (0..2000).map(ticket)).await;
    let mine = |statuses: &[Status]| {
        tickets.find(Ticket::AGENT.eq(0).and(Ticket::STATUS.any_of(statuses)))
    };
    let newest = |statuses| mine(statuses).order_by(Ticket::OPENED.desc()).limit(3);

    let plan = newest(&[Status::Waiting]).explain().await.unwrap();
    assert_eq!(
        plan.to_string(),
        "index on agent, status, opened: 5 candidates, in order"
    );
    let both = newest(&[Status::Waiting, Status::Success]);
    assert!(!both.clone().explain().await.unwrap().sorts);
    assert_eq!(both.select(Ticket::OPENED).await.unwrap(), [999, 998, 997]);
    let (count, commands) = with_cost(&server, mine(&[Status::Success]).count()).await;
    assert!(count == 995 && commands < 10, "{count} {commands}");

    let by_two = tickets
        .all()
        .order_by(Ticket::OPENED.desc())
        .order_by(Ticket::AGENT.asc())
        .limit(3);
    let (rows, commands) = with_cost(&server, by_two.select((Ticket::OPENED, Ticket::AGENT))).await;
    assert!(
        rows == [(999, 0), (999, 1), (998, 0)] && commands < 30,
        "{rows:?} {commands}"
    );
    let (counts, commands) = with_cost(&server, tickets.all().count_by(Ticket::STATUS)).await;
    assert!(
        counts == [(Status::Waiting, 5), (Status::Success, 1995)] && commands < 40,
        "{counts:?} {commands}"
    );
    let (sum, commands) = with_cost(&server, tickets.all().sum(Ticket::MINUTES)).await;
    assert!(sum == 0 && commands < 20, "{sum} {commands}");
    refused!(
        tickets
            .find(Ticket::MINUTES.gt(0))
            .sum(Ticket::MINUTES)
            .await,
        Error::Overflow { .. }
    );

    // These ties are longer than what one script reads.
    let tied = tickets
        .all()
        .order_by(Ticket::STATUS.asc())
        .order_by(Ticket::OPENED.desc())
        .offset(4)
        .limit(3);
    assert_eq!(tied.select(Ticket::OPENED).await.unwrap(), [0, 999, 999]);
}

#[tokio::test]
async fn a_composite_index_is_suggested_and_queries_work_while_it_is_unbuilt() {
    let bed = Bed::new().await;
    let (old, new) = (bed.db.table::<OldTicket>(), bed.db.table::<Ticket>());
    fill(
        &old,
        (0..9).map(|opened| OldTicket {
            agent: opened as u8 % 2,
            status: Status::Waiting,
            opened,
            minutes: 0,
        }),
    )
    .await;
    let inbox = old.find(
        OldTicket::AGENT
            .eq(0)
            .and(OldTicket::STATUS.eq(Status::Waiting)),
    );
    let plan = inbox
        .order_by(OldTicket::OPENED.desc())
        .explain()
        .await
        .unwrap();
    assert_eq!(
        plan.suggested_composite.unwrap(),
        ["agent", "status", "opened"]
    );

    let inbox = new.find(Ticket::AGENT.eq(0).and(Ticket::STATUS.eq(Status::Waiting)));
    assert_eq!(inbox.clone().count().await.unwrap(), 5);
    assert_eq!(new.migrate().await.unwrap(), ["agent, status, opened"]);
    old.create(OldTicket {
        agent: 0,
        status: Status::Waiting,
        opened: 9,
        minutes: 0,
    })
    .await
    .unwrap();
    assert_eq!(inbox.count().await.unwrap(), 6);
    assert_clean(&new).await;
}

#[tokio::test]
async fn a_generated_id_sorts_and_filters() {
    let bed = Bed::new().await;
    let tickets = bed.db.table::<Ticket>();
    fill(&tickets, (0..8).map(ticket)).await;
    let ids = tickets.all().ids().await.unwrap();
    let newest = tickets.all().order_by(Ticket::ID.desc()).limit(2);
    assert_eq!(newest.select(Ticket::ID).await.unwrap(), [ids[7], ids[6]]);
    for (filter, wanted) in [
        (Ticket::ID.gt(ids[5]), vec![6, 7]),
        (Ticket::ID.between(ids[1], ids[2]), vec![1, 2]),
        (Ticket::ID.ne(ids[0]).and(Ticket::OPENED.eq(0)), vec![1]),
        (Ticket::ID.le(ids[4]).and(Ticket::OPENED.eq(2)), vec![4]),
        (
            Ticket::ID.any_of([ids[3], ids[1]]).or(Ticket::OPENED.eq(3)),
            vec![1, 3, 6, 7],
        ),
    ] {
        let found = tickets.find(filter).list().await.unwrap();
        assert!(
            found
                .iter()
                .map(|ticket| ticket.id())
                .eq(wanted.iter().map(|&at| &ids[at])),
            "{wanted:?}"
        );
    }
}

#[tokio::test]
async fn queries_work_while_the_server_refuses_writes() {
    let server = Server::start();
    let users = server.connect().await.table::<User>();
    fill(&users.with_ttl(HOUR), (0..9).map(user)).await;
    server.run::<()>(&["CONFIG", "SET", "min-replicas-to-write", "1"]);
    assert_eq!(users.find(User::AGE.ge(7)).ids().await.unwrap(), [7, 8]);
    assert_eq!(users.count().await.unwrap(), 9);
    assert!(users.get_by(User::EMAIL, email(3)).await.unwrap().is_some());
}

#[tokio::test]
async fn after_a_mass_expiry_only_a_count_waits_for_the_sweep() {
    let (bed, users) = users(1).await;
    let brief = std::time::Duration::from_millis(1500);
    fill(&users.with_ttl(brief), (1..1500).map(user)).await;
    gone(&bed.db, &users.key(1499)).await;
    assert!(users.get_by(User::EMAIL, email(0)).await.unwrap().is_some());
    assert!(
        users
            .get_by(User::EMAIL, email(1490))
            .await
            .unwrap()
            .is_none()
    );
    assert_eq!(users.find(User::AGE.eq(49)).ids().await.unwrap(), [0; 0]);
    assert!(bed.db.tables().await.unwrap()[0].expired > 0);
    assert_eq!(users.count().await.unwrap(), 1);
}

#[tokio::test]
async fn a_sum_of_many_pages_takes_each_record_once() {
    let bed = Bed::new().await;
    let items = bed.db.table::<Item>();
    fill(&items, (1..=7000).map(item)).await;
    assert_eq!(items.all().sum(Item::STAMP).await.unwrap(), 7000 * 7001 / 2);
    let later = items.find(Item::STAMP.gt(1000));
    assert_eq!(later.avg(Item::STAMP).await.unwrap(), Some(4000.5));
}
