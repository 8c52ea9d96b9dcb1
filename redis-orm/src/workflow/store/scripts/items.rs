//! Reading a page of a job's items or occurrences.

use std::ops::Range;

use redis::FromRedisValue;

use crate::conn::{Script, script};
use crate::workflow::store::constants::PageOf;
use crate::workflow::store::constants::linked;
use crate::workflow::store::handle::Store;
use crate::workflow::store::packed::{self, Field};
use crate::workflow::types::{Occurrence, RunId, limits};
use crate::{Error, Result};

script! {
    static ITEMS = linked(Script::reads("workflow/store/scripts/items.lua"));
}

/// What is stored of one item of a fan-out.
pub(in crate::workflow::store) struct ItemRow {
    pub(crate) position: usize,
    pub(crate) record: Field,
    pub(crate) output: Field,
    pub(crate) errors: Field,
    pub(crate) steps: Field,
    /// The item itself, which [`PageOf::Outputs`] leaves out.
    pub(crate) item: Field,
    pub(crate) child: Field,
}

impl Store {
    /// The first items in `range` of the job at position `job`, up to about 1 MiB of them.
    pub(in crate::workflow::store) async fn item_rows(
        &self,
        run: RunId,
        job: usize,
        page: PageOf,
        range: Range<usize>,
    ) -> Result<Vec<ItemRow>> {
        let row = |(position, record, output, errors, steps, item, child)| ItemRow {
            position,
            record,
            output,
            errors,
            steps,
            item,
            child,
        };
        let rows = self.page(run, job, page, range).await?;
        Ok(rows.into_iter().map(row).collect())
    }

    pub(in crate::workflow::store) async fn occurrences(
        &self,
        run: RunId,
        job: usize,
        range: Range<usize>,
    ) -> Result<Vec<Occurrence>> {
        let rows: Vec<String> = self.page(run, job, PageOf::Occurrences, range).await?;
        rows.iter().map(|json| packed::occurrence(json)).collect()
    }

    async fn page<T: FromRedisValue>(
        &self,
        run: RunId,
        job: usize,
        page: PageOf,
        range: Range<usize>,
    ) -> Result<Vec<T>> {
        Error::check_size(range.len(), limits::PAGE, || "a page".to_owned())?;
        if range.is_empty() || range.start > limits::FAN_OUT {
            return Ok(Vec::new());
        }
        let call = self
            .on_run(&ITEMS, run)
            .arg((job, page.code(), range.start, range.len()));
        let rows: Option<Vec<T>> = self.run(call).await?;
        rows.ok_or_else(|| Error::not_found("run", run))
    }
}
