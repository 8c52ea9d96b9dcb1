//! The calls to `cascade.lua`: deleting a record that has more referrers than one script can remove.

use std::collections::HashSet;

use super::bulk::apply_each;
use super::commit::Code;
use super::op::{Kind, Op};
use super::referrers::{Obstacle, note_removals};
use super::send::Outcome;
use crate::base::key::escape;
use crate::base::lua::codes;
use crate::conn::{Script, script};
use crate::model::schema::relation::Rule;
use crate::model::store::constants::{FORMAT_CONSTANTS, IndexState};
use crate::model::store::engine::Engine;
use crate::{Error, Result};

script! {
    static CASCADE = Script::frees("model/write/cascade.lua").deriving_keys().with(&[
        FORMAT_CONSTANTS, IndexState::CONSTANTS, Kind::CONSTANTS, Rule::CONSTANTS, Obstacle::CONSTANTS, Step::CONSTANTS, Code::CONSTANTS,
    ]);
}

/// The records at the end of the path that a script is given: more than any cycle that it can remove.
const WINDOW: usize = 400;

codes! {
    enum Step {
        /// Looks for an obstacle, and changes no living record.
        Survey as SURVEY = "survey",
        /// Marks the records that it passes, and removes those that have no referrer.
        Remove as REMOVE = "remove",
        /// Takes the marks off the path.
        Release as RELEASE = "release",
    }
}

/// A record of the path, as the script takes it: its table, its id, and three notes of the script's own.
type Frame = (String, String, Vec<u8>, Vec<u8>, Vec<u8>);

/// [`apply_each`] for deletes, of which any may turn out to need a long cascade.
pub(crate) async fn delete_each(engine: &Engine, ops: Vec<Op>) -> Vec<Outcome> {
    let mut outcomes = Vec::with_capacity(ops.len());
    for (op, outcome) in ops.iter().zip(apply_each(engine, ops.clone()).await) {
        outcomes.push(finish_delete(engine, op, outcome).await);
    }
    outcomes
}

/// Goes on with a delete that was refused as too much for one script. It runs in its caller's own future, so
/// that it holds up no other write.
pub(super) async fn finish_delete(engine: &Engine, op: &Op, outcome: Outcome) -> Outcome {
    match outcome {
        Err(Error::Refused { .. }) => Box::pin(cascade(engine, op)).await.map(|()| Vec::new()),
        outcome => outcome,
    }
}

/// Deletes a record and all that goes with it, from the leaves up.
async fn cascade(engine: &Engine, op: &Op) -> Result<()> {
    // The records whose referrers the survey has been through. It may reach them again by another way.
    let (id, mut surveyed) = (&*op.id, HashSet::new());
    for step in [Step::Survey, Step::Remove] {
        let root = (
            escape(&engine.shards.name).to_string(),
            id.to_owned(),
            Vec::new(),
            Vec::new(),
            Vec::new(),
        );
        // The records of the path that come before the window.
        let (mut path, mut above) = (vec![root], HashSet::new());
        while !path.is_empty() {
            let start = path.len().saturating_sub(WINDOW);
            let name = |frame: &Frame| (frame.0.clone(), frame.1.clone());
            above.extend(path[above.len().min(start)..start].iter().map(name));
            path[start..]
                .iter()
                .for_each(|frame| _ = above.remove(&name(frame)));
            let mut refusal = advance(engine, op, step, &mut path, &mut surveyed).await?;
            if path
                .iter()
                .skip(start)
                .any(|frame| above.contains(&name(frame)))
            {
                refusal = Some((Obstacle::ManyReferrers, String::new(), String::new()));
            }
            if let Some((obstacle, table, referrer)) = refusal {
                while step == Step::Remove && !path.is_empty() {
                    advance(engine, op, Step::Release, &mut path, &mut surveyed).await?;
                }
                return Err(obstacle.error(&engine.shards, id, &table, &referrer));
            }
        }
    }
    Ok(())
}

/// Makes one call, and gives any obstacle that it met.
async fn advance(
    engine: &Engine,
    op: &Op,
    step: Step,
    path: &mut Vec<Frame>,
    surveyed: &mut HashSet<(String, String)>,
) -> Result<Option<(Obstacle, String, String)>> {
    let mut call = engine
        .shards
        .script(&CASCADE, 0)?
        .arg((step.code(), &op.id, &op.options));
    for (table, id, via, number, after) in path.drain(path.len().saturating_sub(WINDOW)..) {
        call.push(table).push(id).push(via).push(number).push(after);
    }
    type Pairs = Vec<(String, String)>;
    let (end, refusal, changed, finished): (Vec<Frame>, Vec<String>, Pairs, Pairs) =
        engine.shards.run(call).await?;
    surveyed.extend(finished);
    let is_new = |frame: &Frame| {
        step != Step::Survey || !surveyed.contains(&(frame.0.clone(), frame.1.clone()))
    };
    path.extend(end.into_iter().take_while(is_new));
    for (table, listing) in changed {
        note_removals(engine, &table, &listing).await;
    }
    let refusal = <[String; 3]>::try_from(refusal).ok();
    Ok(refusal.and_then(|[code, table, id]| Some((Obstacle::from_code(&code)?, table, id))))
}
