//! Reading some fields of a query's records.

use futures_util::future::BoxFuture;
use tracing::Instrument;

use super::generated_id::GeneratedId;
use super::query::Query;
use crate::Result;
use crate::model::schema::column::Column;
use crate::model::schema::model::{Model, parse_id};
use crate::model::schema::reader::{BadField, Reader};
use crate::model::schema::row::Row;

/// What [`Query::select`] takes: a field constant of `M`, or a tuple of up to eight.
#[diagnostic::on_unimplemented(
    message = "`select` needs fields of `{M}`",
    label = "not a field constant of `{M}`, nor a tuple of up to eight"
)]
pub trait Selection<M>: Copy + Send + 'static {
    /// What it gives for each record.
    type Row: Send + 'static;

    #[doc(hidden)]
    fn names(self, out: &mut Vec<&'static str>);

    #[doc(hidden)]
    fn read(self, selected: &mut Selected<'_>) -> Result<Self::Row>;
}

/// The selected fields of one record. It cannot be named outside the crate, which seals [`Selection`].
#[derive(Debug)]
pub struct Selected<'a> {
    id: &'a str,
    row: &'a Row,
    /// The position of the next field.
    next: usize,
}

#[diagnostic::do_not_recommend]
impl<M: Model, T: Send + 'static, K: 'static> Selection<M> for Column<M, T, K> {
    type Row = T;

    fn names(self, out: &mut Vec<&'static str>) {
        out.push(self.name);
    }

    fn read(self, selected: &mut Selected<'_>) -> Result<T> {
        selected.next += 1;
        Reader::selected(selected.row, selected.next - 1, self).map_err(
            |BadField(field, reason)| M::__schema().unreadable(selected.id, Some(field), reason),
        )
    }
}

#[diagnostic::do_not_recommend]
impl<M: Model> Selection<M> for GeneratedId<M> {
    type Row = M::Id;

    fn names(self, _: &mut Vec<&'static str>) {}

    fn read(self, selected: &mut Selected<'_>) -> Result<M::Id> {
        parse_id::<M>(selected.id)
    }
}

macro_rules! tuples {
    ($(($($at:tt $part:ident),*))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<M, $($part: Selection<M>),*> Selection<M> for ($($part,)*) {
            type Row = ($($part::Row,)*);

            fn names(self, out: &mut Vec<&'static str>) {
                $(self.$at.names(out);)*
            }

            fn read(self, selected: &mut Selected<'_>) -> Result<Self::Row> {
                Ok(($(self.$at.read(selected)?,)*))
            }
        }
    )*};
}
tuples! {
    (0 A)
    (0 A, 1 B)
    (0 A, 1 B, 2 C)
    (0 A, 1 B, 2 C, 3 D)
    (0 A, 1 B, 2 C, 3 D, 4 E)
    (0 A, 1 B, 2 C, 3 D, 4 E, 5 F)
    (0 A, 1 B, 2 C, 3 D, 4 E, 5 F, 6 G)
    (0 A, 1 B, 2 C, 3 D, 4 E, 5 F, 6 G, 7 H)
}

impl<M: Model> Query<M> {
    /// Some fields of each record that [`list`](Self::list) would give. The others are not read.
    pub fn select<S: Selection<M, Row = R>, R: Send + 'static>(
        self,
        fields: S,
    ) -> BoxFuture<'static, Result<Vec<R>>> {
        Box::pin(async move {
            let mut rows = Vec::new();
            let take = |_: &str, row| {
                rows.push(row);
                Ok(())
            };
            self.scan("select", true, fields, take).await?;
            Ok(rows)
        })
    }

    /// Gives `take` the id and the selected fields of each record.
    pub(super) async fn scan<S: Selection<M>>(
        self,
        call: &'static str,
        needs_order: bool,
        fields: S,
        mut take: impl FnMut(&str, S::Row) -> Result<()>,
    ) -> Result<()> {
        let mut names = Vec::new();
        fields.names(&mut names);
        let needs_order = needs_order || self.has_window();
        let mut matches = self.start_reading(needs_order, Some(names))?;
        let span = matches.span(call);
        while let Some(rows) = matches
            .search
            .rows(&matches.table.engine)
            .instrument(span.clone())
            .await?
        {
            matches.search.count_taken(rows.len());
            for (_, id, row) in &rows {
                if !row.is_hash() {
                    return Err(M::__schema().not_a_hash(id));
                }
                take(id, fields.read(&mut Selected { id, row, next: 0 })?)?;
            }
        }
        Ok(())
    }
}
