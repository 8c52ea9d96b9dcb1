//! Random writes and deletes, on a table that refers to itself and on a map.

use std::collections::{BTreeMap, BTreeSet};

use redis_orm::Error;
use testkit::Bed;

use super::*;

#[model]
#[derive(Debug, Clone, PartialEq)]
struct Node {
    id: u8,
    #[field(on_delete = "cascade")]
    owner: Option<Ref<Node>>,
    #[field(on_delete = "restrict")]
    needs: Option<Ref<Node>>,
}

/// The records that go with `root`, unless another record needs one of them.
fn doomed(nodes: &BTreeMap<u8, Node>, root: u8) -> Option<BTreeSet<u8>> {
    let mut ids = BTreeSet::from([root]);
    let is_in = |ids: &BTreeSet<u8>, target: &Option<Ref<Node>>| {
        target
            .as_ref()
            .is_some_and(|target| ids.contains(target.id()))
    };
    while let Some(node) = nodes
        .values()
        .find(|node| is_in(&ids, &node.owner) && !ids.contains(&node.id))
    {
        ids.insert(node.id);
    }
    let is_kept = nodes.values().any(|node| {
        node.id != root && node.needs != Some(Ref::new(node.id)) && is_in(&ids, &node.needs)
    });
    (!is_kept).then_some(ids)
}

#[tokio::test]
async fn a_table_with_relations_holds_what_a_map_does() {
    let (bed, mut rng) = (Bed::new().await, fastrand::Rng::with_seed(1));
    let (table, mut nodes) = (bed.db.table::<Node>(), BTreeMap::new());
    for _ in 0..600 {
        let id = rng.u8(..12);
        if rng.u8(..4) == 0 {
            let deleted = table.delete(id).await;
            match doomed(&nodes, id) {
                Some(ids) => {
                    assert_eq!(deleted.unwrap(), nodes.contains_key(&id));
                    nodes.retain(|id, _| !ids.contains(id));
                }
                None => _ = refused!(deleted, Error::Referenced { .. }),
            }
        } else {
            let mut target = |odds: u8| (rng.u8(..6) < odds).then(|| Ref::new(rng.u8(..12)));
            let node = Node {
                id,
                owner: target(4),
                needs: target(1),
            };
            let mut targets = node.owner.iter().chain(&node.needs).map(Ref::id);
            let dangles = targets.any(|target| *target != id && !nodes.contains_key(target));
            let written = match nodes.contains_key(&id) && rng.bool() {
                true => table.modify(id, |old| *old = node.clone()).await,
                false => table.upsert(node.clone()).await,
            };
            match dangles {
                true => _ = refused!(written, Error::Dangling { .. }),
                false => _ = nodes.insert(id, written.unwrap().into_inner()),
            }
        }
        let stored = table.all().list().await.unwrap();
        assert!(stored.iter().map(|node| &**node).eq(nodes.values()));
    }
    assert_clean(&table).await;
    let copy = bed.db.scope("copy").table::<Node>();
    assert_eq!(
        copy.import(table.export()).await.unwrap().created,
        nodes.len()
    );
}
