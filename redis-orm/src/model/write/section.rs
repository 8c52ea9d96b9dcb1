//! The ops that one call has for one shard, and their arguments to `commit.lua`.

use super::op::Op;
use crate::Result;
use crate::base::key::escape;
use crate::base::pack::Pack;
use crate::conn::ScriptCall;
use crate::model::store::engine::Engine;

/// Ops on one shard of one table.
pub(super) struct Section<'a> {
    pub(super) engine: &'a Engine,
    pub(super) shard: usize,
    pub(super) ops: Vec<&'a Op>,
}

impl Section<'_> {
    pub(super) fn stores(&self) -> bool {
        self.ops.iter().any(|op| op.kind.stores())
    }

    pub(super) fn expires(&self) -> bool {
        self.ops.iter().any(|op| op.expires)
    }

    /// Adds its arguments to a call. One argument costs the server more than one packed value, so the ops share
    /// all but their fields. The flags say whether each op is applied by itself, and whether to describe the indexes.
    pub(super) fn push_to(
        &self,
        call: &mut ScriptCall<'_>,
        applies_each: bool,
        describes: bool,
    ) -> Result<()> {
        let size = self.ops.iter().map(|op| op.memo.0.len() + 32).sum();
        let [mut memos, mut details] = [size; 2].map(Pack::with_capacity);
        for op in &self.ops {
            memos.text(&op.id).text(&op.memo.0);
            details
                .text(op.kind.code())
                .list(op.unique_entries().count());
            op.unique_entries()
                .fold(&mut details, Pack::text)
                .text(&op.options);
        }
        let mut members = Pack::default();
        if applies_each && self.is_plain() {
            members.0.reserve(2 * size);
            for op in &self.ops {
                for member in op.memo.members(op.id.as_bytes()) {
                    // These are the arguments of `ZADD`: a score and a member.
                    members.text("0").joined(&member);
                }
            }
        }
        let descriptions = &self.engine.schema.descriptions;
        call.push(self.head()?.0)
            .push(if describes { descriptions } else { "" })
            .push(memos.0)
            .push(details.0)
            .push(members.0);
        self.ops.iter().for_each(|op| _ = call.push(&op.sets));
        Ok(())
    }

    fn head(&self) -> Result<Pack> {
        let (engine, schema) = (self.engine, self.engine.schema);
        let mut head = Pack::with_capacity(32 + 2 * schema.signature.len());
        head.text(&schema.layout)
            .text(&schema.signature)
            .flag(self.stores())
            .flag(self.expires())
            .flag(engine.allows_eviction);
        let relations = schema.relations();
        if self.stores() && relations.clone().next().is_some() {
            engine.check_relations()?;
            head.list(relations.clone().count());
            for (index, relation) in relations {
                head.list(3)
                    .text(index.label)
                    .text(&*escape(relation.target))
                    .text(relation.rule.code());
            }
        }
        Ok(head)
    }

    /// Whether `lib/create.lua` can take it: it has only plain creates, and no two share an id or a unique value.
    fn is_plain(&self) -> bool {
        let are_distinct = || {
            let ids = self.ops.iter().map(|op| op.id.as_bytes());
            let entries = self.ops.iter().flat_map(|op| op.unique_entries());
            let mut claims = Vec::from_iter(ids.chain(entries));
            claims.sort_unstable();
            claims.windows(2).all(|pair| pair[0] != pair[1])
        };
        !self.engine.allows_eviction
            && self.engine.schema.relations().next().is_none()
            && self.ops.iter().all(|op| op.is_plain_create())
            && (self.ops.len() == 1 || are_distinct())
    }
}
