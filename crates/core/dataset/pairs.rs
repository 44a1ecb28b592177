//! Datasets of keys and values.

use std::any::type_name_of_val;
use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use foldhash::fast::FixedState;
use serde::{Deserialize, Serialize};
use tindra_model::Result;

use super::shuffle::{shuffle, survey};
use super::{Dataset, items};
use crate::pass::Portable;

/// Keys drawn from each partition to choose the ranges of a sort.
const SORT_SAMPLE: usize = 100;

#[derive(Serialize, Deserialize)]
enum Side<V, W> {
    Left(V),
    Right(W),
}

impl<K: Send + 'static, V: Send + 'static> Dataset<(K, V)> {
    /// The keys.
    pub fn keys(&self) -> Dataset<K> {
        self.map(|(key, _)| key)
    }

    /// The values.
    pub fn values(&self) -> Dataset<V> {
        self.map(|(_, value)| value)
    }

    /// Each value replaced by what `f` makes of it.
    pub fn map_values<W: Send + 'static>(&self, f: impl Fn(V) -> W + Send + Sync + 'static) -> Dataset<(K, W)> {
        self.if_local("map_values", Some(type_name_of_val(&f)), || self.map(move |(key, value)| (key, f(value))))
    }
}

impl<K: Portable + Hash + Eq, V: Portable> Dataset<(K, V)> {
    /// Within each partition, one item for each key, in an order that the keys alone decide.
    fn combined<C: Send + 'static>(&self, add: impl Fn(Option<C>, V) -> C + Send + Sync + 'static) -> Dataset<(K, C)> {
        self.narrow(move |input| {
            let mut combined = HashMap::<K, Option<C>, FixedState>::default();
            for item in input {
                let (key, value) = item?;
                let slot = combined.entry(key).or_default();
                *slot = Some(add(slot.take(), value));
            }
            Ok(items(combined.into_iter().filter_map(|(key, value)| Some((key, value?)))))
        })
    }

    /// Each key once, with its values joined by `f`, which must be associative. Values are joined within each
    /// partition before any moves.
    pub fn reduce_by_key(&self, f: impl Fn(V, V) -> V + Send + Sync + 'static) -> Self {
        let (closure, f) = (type_name_of_val(&f), Arc::new(f));
        let add = move |so_far: Option<V>, value: V| match so_far {
            Some(so_far) => f(so_far, value),
            None => value,
        };
        self.if_local("reduce_by_key", Some(closure), || self.combined(add.clone()).by_key().combined(add))
    }

    /// Each key once, with its values in their order. The groups of one partition must fit in memory.
    pub fn group_by_key(&self) -> Dataset<(K, Vec<V>)> {
        self.by_key().combined(|group: Option<Vec<V>>, value| {
            let mut group = group.unwrap_or_default();
            group.push(value);
            group
        })
    }
}

/// A key with what each side of a join has for it.
type Matched<K, V, W> = (K, (Option<V>, Option<W>));

impl<K: Portable + Hash + Eq + Clone, V: Portable + Clone> Dataset<(K, V)> {
    /// Each pair of values with equal keys, and each value that matches none with `None`.
    pub fn full_outer_join<W: Portable + Clone>(&self, other: &Dataset<(K, W)>) -> Dataset<Matched<K, V, W>> {
        let sides = self.map_values(Side::Left).union(&other.map_values(Side::Right));
        sides.group_by_key().flat_map(|(key, group)| {
            let (mut lefts, mut rights) = (vec![], vec![]);
            for side in group {
                match side {
                    Side::Left(value) => lefts.push(value),
                    Side::Right(value) => rights.push(value),
                }
            }
            let width = rights.len().max(1);
            (0..lefts.len().max(1) * width)
                .map(move |pair| (key.clone(), (lefts.get(pair / width).cloned(), rights.get(pair % width).cloned())))
        })
    }

    /// Each pair of values with equal keys.
    pub fn join<W: Portable + Clone>(&self, other: &Dataset<(K, W)>) -> Dataset<(K, (V, W))> {
        self.full_outer_join(other).flat_map(|(key, (left, right))| Some((key, (left?, right?))))
    }

    /// The same, and each value of this dataset that matches none.
    pub fn left_outer_join<W: Portable + Clone>(&self, other: &Dataset<(K, W)>) -> Dataset<(K, (V, Option<W>))> {
        self.full_outer_join(other).flat_map(|(key, (left, right))| Some((key, (left?, right))))
    }

    /// The same, and each value of `other` that matches none.
    pub fn right_outer_join<W: Portable + Clone>(&self, other: &Dataset<(K, W)>) -> Dataset<(K, (Option<V>, W))> {
        self.full_outer_join(other).flat_map(|(key, (left, right))| Some((key, (left, right?))))
    }
}

impl<K: Portable + Ord + Clone, V: Portable> Dataset<(K, V)> {
    /// Sorted by key. Items with equal keys keep their order.
    pub fn sort_by_key(&self, ascending: bool) -> Self {
        let order = move |a: &K, b: &K| if ascending { a.cmp(b) } else { b.cmp(a) };
        let ranged = self.cache().derive(move |session, input| {
            let sample = |items: super::Items<(K, V)>| {
                let keys = items.map(|item| Ok(item?.0)).collect::<Result<Vec<K>>>()?;
                Ok(keys.iter().step_by(keys.len() / SORT_SAMPLE + 1).cloned().collect::<Vec<K>>())
            };
            let mut keys = survey(session, &input, sample)?.concat();
            keys.sort_by(order);
            let bounds: Vec<K> =
                (1..input.count).filter_map(|index| keys.get(keys.len() * index / input.count).cloned()).collect();
            shuffle(session, &input, input.count, move |(key, _), _, _| {
                bounds.partition_point(|bound| order(bound, key).is_lt())
            })
        });
        ranged.opened_once().map_partitions(move |mut items| {
            items.sort_by(|a, b| order(&a.0, &b.0));
            items
        })
    }
}

impl<T: Portable + Hash + Eq> Dataset<T> {
    /// Each different item once.
    pub fn distinct(&self) -> Self {
        self.map(|item| (item, ())).reduce_by_key(|(), ()| ()).keys()
    }
}
