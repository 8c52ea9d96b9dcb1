//! Creating records of one table that refer to each other, in whatever order they are given.

use std::collections::HashMap;

use super::bulk::apply_each;
use super::commit::Mode;
use super::op::Op;
use super::section::Section;
use super::send::{Outcome, send};
use super::transaction::check_size;
use crate::model::schema::spec::Schema;
use crate::model::store::engine::Engine;
use crate::value::END;
use crate::{Error, Result};

/// Applies creates so that each record comes after those that it refers to, and gives each one's outcome in the order
/// of `ops`. The records of a cycle are created in one step, or not at all. It fails only if Redis does.
pub(crate) async fn create_linked(engine: &Engine, ops: &[Op]) -> Result<Vec<Outcome>> {
    let mut outcomes = vec![Ok(Vec::new()); ops.len()];
    let groups = components(&targets(engine.schema, ops));
    for run in groups.chunk_by(|a, b| a.len() == 1 && b.len() == 1) {
        let mut positions = run.concat();
        // Those with a deadline go in calls of their own, which must come last. Nothing can refer to them.
        positions.sort_by_key(|&at| ops[at].expires);
        let ops = Vec::from_iter(positions.iter().map(|&at| &ops[at]));
        let results = match run[0].len() {
            1 => apply_each(engine, ops.into_iter().cloned()).await,
            _ => create_cycle(engine, ops).await?,
        };
        for (at, outcome) in positions.into_iter().zip(results) {
            match outcome {
                Err(error) if error.is_outage() => return Err(error),
                outcome => outcomes[at] = outcome,
            }
        }
    }
    Ok(outcomes)
}

async fn create_cycle(engine: &Engine, ops: Vec<&Op>) -> Result<Vec<Outcome>> {
    let (name, count) = (engine.schema.name(), ops.len());
    if check_size(ops.iter().copied()).is_err() {
        let reason = format!(
            "{name} {:?} is in a cycle of {count} references, which is more than one step can create; import through \
             a model that lacks `on_delete`, and then call `migrate`",
            ops[0].id
        );
        return Ok(vec![Err(Error::Refused { reason }); count]);
    }
    let section = Section {
        engine,
        shard: 0,
        ops: ops.clone(),
    };
    let together = send(Mode::All, &[section]).await?;
    if together.iter().all(Result::is_ok) {
        return Ok(together);
    }
    // Nothing was created. By itself, each of the other records says which of its targets is missing.
    let alone = apply_each(engine, ops.into_iter().cloned()).await;
    let outcomes = together.into_iter().zip(alone);
    Ok(outcomes
        .map(|(together, alone)| alone.or_else(|error| together.and(Err(error))))
        .collect())
}

/// For each op, the positions of the ops that create the records that it refers to.
fn targets(schema: &Schema, ops: &[Op]) -> Vec<Vec<usize>> {
    let positions = ops.iter().enumerate().rev();
    let positions: HashMap<_, _> = positions.map(|(at, op)| (op.id.as_bytes(), at)).collect();
    let targets_of = |op: &Op| {
        let entries = schema
            .own_relations()
            .filter_map(|index| Some(&op.memo.entry(&index.label)?[index.label.len()..]));
        let ids = entries.filter_map(|value| value.strip_prefix(b"=")?.strip_suffix(&[END]));
        ids.filter_map(|id| positions.get(id).copied()).collect()
    };
    ops.iter().map(targets_of).collect()
}

/// The strongly connected components of a graph, each after all that it has edges to. This is Tarjan's
/// algorithm, with a stack of its own since a chain may be long.
fn components(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    const DONE: usize = usize::MAX;
    // For each node that has been met, the lowest place in `open` that it is known to reach.
    let mut lowest = vec![None; edges.len()];
    let (mut open, mut components) = (Vec::new(), Vec::new());
    for root in 0..edges.len() {
        // Each node of the path, with its place in `open` and the edges that it has yet to follow.
        let mut path = Vec::new();
        let mut next = Some(root).filter(|&root| lowest[root].is_none());
        loop {
            if let Some(node) = next.take() {
                lowest[node] = Some(open.len());
                path.push((node, open.len(), &edges[node][..]));
                open.push(node);
            }
            let Some((node, place, rest)) = path.last_mut() else {
                break;
            };
            match rest.split_first() {
                Some((&target, _)) if lowest[target].is_none() => next = Some(target),
                Some((&target, later)) => {
                    (lowest[*node], *rest) = (lowest[*node].min(lowest[target]), later);
                }
                None => {
                    if lowest[*node] == Some(*place) {
                        let component = open.split_off(*place);
                        component.iter().for_each(|&node| lowest[node] = Some(DONE));
                        components.push(component);
                    }
                    path.pop();
                }
            }
        }
    }
    components
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nodes_share_a_component_if_each_reaches_the_other_and_targets_come_first() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let size = rng.usize(1..12);
            let edges = Vec::from_iter(
                (0..size).map(|_| Vec::from_iter((0..rng.usize(..3)).map(|_| rng.usize(..size)))),
            );
            // The bits of `reach[a]` are the nodes that `a` reaches.
            let mut reach = Vec::from_iter((0..size).map(|node| 1 << node));
            for node in (0..size).cycle().take(size * size) {
                reach[node] = edges[node]
                    .iter()
                    .fold(reach[node], |bits, &target| bits | reach[target]);
            }
            let found = components(&edges);
            assert_eq!(found.concat().len(), size);
            let place = |node| {
                found
                    .iter()
                    .position(|component| component.contains(&node))
                    .unwrap()
            };
            for (a, b) in (0..size).flat_map(|a| (0..size).map(move |b| (a, b))) {
                let (forth, back) = (reach[a] >> b & 1 == 1, reach[b] >> a & 1 == 1);
                assert_eq!(place(a) == place(b), forth && back, "{edges:?}");
                assert!(!forth || place(b) <= place(a), "{edges:?}");
            }
        }
    }
}
