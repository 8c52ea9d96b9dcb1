//! Sums, extremes and counts by value. Each reads the field's index if that is enough, and else the field.

use std::collections::BTreeMap;

use futures_util::future::{BoxFuture, try_join_all};
use tracing::Instrument;

use super::filter::Filter;
use super::matches::Matches;
use super::query::Query;
use super::sort::Sort;
use crate::model::query::condition::Condition;
use crate::model::query::groups::groups;
use crate::model::query::order::{Order, SortKey};
use crate::model::schema::column::Column;
use crate::model::schema::index::Index;
use crate::model::schema::member::{PRIMARY, Range};
use crate::model::schema::model::Model;
use crate::model::store::members::Members;
use crate::model::store::registry::Registry;
use crate::value::{BadValue, END, Field, IntegerSum, Number, Scalar, Stored, Values};
use crate::{Error, Result};

/// The index members that one command reads for a sum.
const SUM_PAGE: usize = 2048;

/// They cover the records that [`list`](Self::list) would give, and move no whole record. All but `count_by`
/// leave out `None`.
impl<M: Model> Query<M> {
    /// The sum of a field. That of integers or decimals is exact, or else [`Error::Overflow`].
    pub fn sum<T, K: 'static, N>(self, field: Column<M, T, K>) -> BoxFuture<'static, Result<N>>
    where
        T: Stored<Value = N> + Send + 'static,
        N: Number + Send + 'static,
    {
        let overflow = move |id: &str| Error::Overflow {
            model: M::__schema().name(),
            id: id.to_owned(),
            field: field.name.to_owned(),
        };
        Box::pin(async move {
            if N::IS_INTEGER {
                let (sum, _) = self.sum_integers("sum", field).await?;
                return sum.total().ok_or_else(|| overflow("*"));
            }
            let mut sum = N::default();
            let add = |id: &str, value: T| {
                if let Some(value) = value.into_present() {
                    sum = sum.accumulate(&value).ok_or_else(|| overflow(id))?;
                }
                Ok(())
            };
            self.scan("sum", false, field, add).await?;
            Ok(sum)
        })
    }

    /// The mean of a field, or `None` if no record has a value. A duration counts in seconds.
    pub fn avg<T, K: 'static, N>(
        self,
        field: Column<M, T, K>,
    ) -> BoxFuture<'static, Result<Option<f64>>>
    where
        T: Stored<Value = N> + Send + 'static,
        N: Number + Send + 'static,
    {
        Box::pin(async move {
            let (sum, count) = if N::IS_INTEGER {
                let (sum, count) = self.sum_integers("avg", field).await?;
                (sum.as_float(), count)
            } else {
                let mut sum = 0.0;
                let add = |text: &[u8]| f64::decode(text).map(|value| sum += value);
                let count = self.scan_texts("avg", field, add).await?;
                (sum, count)
            };
            Ok((count > 0).then(|| sum / count as f64))
        })
    }

    /// The value of a field that sorts first, or `None` if no record has one.
    pub fn min<T, K: 'static, V>(
        self,
        field: Column<M, T, K>,
    ) -> BoxFuture<'static, Result<Option<V>>>
    where
        T: Scalar + Stored<Value = V> + Send + 'static,
    {
        Box::pin(async move {
            Ok(self
                .extreme("min", field, false)
                .await?
                .and_then(T::into_present))
        })
    }

    /// The value of a field that sorts last, or `None` if no record has one.
    pub fn max<T, K: 'static, V>(
        self,
        field: Column<M, T, K>,
    ) -> BoxFuture<'static, Result<Option<V>>>
    where
        T: Scalar + Stored<Value = V> + Send + 'static,
    {
        Box::pin(async move {
            Ok(self
                .extreme("max", field, true)
                .await?
                .and_then(T::into_present))
        })
    }

    /// Each value of a field with its number of records, in the order of the values.
    pub fn count_by<T, K: 'static>(
        self,
        field: Column<M, T, K>,
    ) -> BoxFuture<'static, Result<Vec<(T, usize)>>>
    where
        T: Scalar + Send + 'static,
    {
        Box::pin(async move {
            if let Some(counts) = self.count_in_index(field).await? {
                return Ok(counts);
            }
            let (place, mut counts) = (place_of(field), BTreeMap::new());
            let count = |_: &str, value: T| {
                counts.entry(place(&value)).or_insert((value, 0)).1 += 1;
                Ok(())
            };
            self.scan("count_by", false, field, count).await?;
            Ok(counts.into_values().collect())
        })
    }

    /// The ranges of a field's own index that hold exactly the matches, if there are such. The index is then
    /// swept and up to date.
    async fn matches_in(
        &self,
        call: &'static str,
        index: Option<&'static Index>,
    ) -> Result<Option<(Matches<M>, Vec<Range>)>> {
        let Some(index) = index.filter(|index| index.label != PRIMARY && !self.has_window()) else {
            return Ok(None);
        };
        let mut matches = self.clone().sorted_by(index, false).start(true)?;
        let Some(ranges) = matches.search.plan.ranges_in(&index.label) else {
            return Ok(None);
        };
        let span = matches.span(call);
        matches
            .search
            .choice(&matches.table.engine)
            .instrument(span)
            .await?;
        // The index of a table that evicts may have entries of records that are gone.
        let shards = &matches.table.engine.shards;
        let registries =
            try_join_all(shards.each().map(|shard| Registry::read(shards, shard))).await?;
        Ok((!registries.iter().any(Registry::is_evictable)).then_some((matches, ranges)))
    }

    fn sorted_by(mut self, index: &'static Index, descending: bool) -> Self {
        self.order = Order::default();
        self.order_by(Sort::new(index, descending))
    }

    /// The sum of a field of integers, and the number of its terms.
    async fn sum_integers<T: Stored + Send + 'static, K: 'static>(
        self,
        call: &'static str,
        field: Column<M, T, K>,
    ) -> Result<(IntegerSum, usize)> {
        let (mut sum, mut count) = (IntegerSum::default(), 0);
        let index = index_of(field);
        let Some((matches, ranges)) = self.matches_in(call, index).await? else {
            count = self
                .scan_texts(call, field, |text| sum.add_text(text))
                .await?;
            return Ok((sum, count));
        };
        let shards = &matches.table.engine.shards;
        for shard in shards.each() {
            for range in &ranges {
                let add =
                    |member: &[u8]| count += usize::from(sum.add_indexed(&member[PRIMARY.len()..]));
                Members::of(shards, shard)
                    .visit(range.clone(), SUM_PAGE, add)
                    .await?;
            }
        }
        Ok((sum, count))
    }

    /// Gives `take` the text of each value that is not `None`, and counts those.
    async fn scan_texts<T: Stored + Send + 'static, K: 'static>(
        self,
        call: &'static str,
        field: Column<M, T, K>,
        mut take: impl FnMut(&[u8]) -> Result<(), BadValue>,
    ) -> Result<usize> {
        let (mut text, mut count) = (Vec::new(), 0);
        let each = |id: &str, value: T| {
            text.clear();
            let unreadable = |reason| M::__schema().unreadable(id, Some(field.name), reason);
            if value.store(&mut text).map_err(unreadable)? {
                take(&text).map_err(unreadable)?;
                count += 1;
            }
            Ok(())
        };
        self.scan(call, false, field, each).await?;
        Ok(count)
    }

    async fn extreme<T: Scalar + Send + 'static, K: 'static>(
        mut self,
        call: &'static str,
        field: Column<M, T, K>,
        is_last: bool,
    ) -> Result<Option<T>> {
        if let Some(index) = index_of(field).filter(|_| !self.has_window()) {
            let is_none = Filter::new(Condition::any_of(
                index,
                vec![[&index.label[..], &[END]].concat()],
            ));
            self.filter = self.filter.and(is_none.not());
            self = self.sorted_by(index, is_last).limit(1);
        }
        let (place, mut best) = (place_of(field), None::<(_, T)>);
        let compare = |_: &str, value: T| {
            let here = place(&value);
            if here.1 != [END]
                && best
                    .as_ref()
                    .is_none_or(|(there, _)| (here > *there) == is_last)
            {
                best = Some((here, value));
            }
            Ok(())
        };
        self.scan(call, false, field, compare).await?;
        Ok(best.map(|(_, value)| value))
    }

    /// `count_by` from the field's index alone, if that can answer.
    async fn count_in_index<T: Scalar + Send, K>(
        &self,
        field: Column<M, T, K>,
    ) -> Result<Option<Vec<(T, usize)>>> {
        let Some((matches, ranges)) = self.matches_in("count_by", index_of(field)).await? else {
            return Ok(None);
        };
        let (shards, mut reads) = (&matches.table.engine.shards, Vec::new());
        for shard in shards.each() {
            reads.extend(
                ranges
                    .iter()
                    .map(|range| groups(shards, shard, field.name, range.clone())),
            );
        }
        let found = try_join_all(reads)
            .instrument(matches.span("count_by"))
            .await?;
        let (place, mut counts) = (place_of(field), BTreeMap::new());
        for group in found.into_iter().flatten() {
            let value = T::load(group.text.as_deref())
                .ok()
                .map(|value| (place(&value), value));
            // The record that was to show the value has gone, or does not decode.
            let Some((place, value)) =
                value.filter(|(place, _)| place.1 == group.entry[PRIMARY.len()..])
            else {
                return Ok(None);
            };
            counts.entry(place).or_insert((value, 0)).1 += group.count;
        }
        Ok(Some(counts.into_values().collect()))
    }
}

/// The index that holds a field's whole value, if it has one.
fn index_of<M: Model, T, K>(field: Column<M, T, K>) -> Option<&'static Index> {
    let shape = M::__schema().fields[field.at].shape?;
    shape.collection.is_none().then(|| field.index())
}

/// Gives what a value sorts by: the rank of its variant, and its bytes in an index.
fn place_of<M, T: Scalar, K>(
    field: Column<M, T, K>,
) -> impl Fn(&T) -> (usize, Vec<u8>) + Send + Sync {
    let (variants, ignore_case) = (T::SHAPE.variant_entries(b""), field.codec.ignore_case);
    move |value| {
        let bytes = Values::collect(ignore_case, |out| value.write_values(out));
        (SortKey::rank_among(&variants, &bytes), bytes)
    }
}
