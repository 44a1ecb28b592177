//! Finds the ids that edges use, and replaces their codes by dense indices. Ids are compared whole, never by hash.

use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, Int64Array};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tindra_core::Session;
use tindra_core::pass::{Layout, Partition, Pass, Prepared, Reduce, Refine};
use tindra_kernels::graph::{EdgeList, Presence};
use tindra_model::Result;

use super::Vertices;
use super::load::{Coded, Summary};
use crate::id::Id;

/// The index of an id that is not a vertex.
const ABSENT: u32 = u32::MAX;

/// The ids at the ends of edges.
pub(super) struct Endpoints {
    /// Ascending.
    pub ids: ArrayRef,
    /// If the ids are small enough to index an array by: its length.
    bound: Option<usize>,
}

pub(super) fn endpoints<I: Id>(
    session: &Session,
    (coded, summary): (Prepared<Coded>, Summary),
) -> Result<(Prepared<Coded>, Endpoints)> {
    if I::TYPE.is_integer() && summary.largest < (4 * summary.edges + (1 << 16)).min(ABSENT.into()) {
        let bound = summary.largest as usize + 1;
        let ids = Arc::new(Int64Array::from(coded.run(&Mark { bound })?.numbers()));
        return Ok((coded, Endpoints { ids, bound: Some(bound) }));
    }
    let coded = coded.refine(WithDictionary)?;
    let mut ids: Vec<I> = coded.run(&Distinct(PhantomData))?.into_iter().collect();
    session.install(|| ids.par_sort_unstable());
    Ok((coded, Endpoints { ids: I::to_array(ids.iter().map(I::borrow)), bound: None }))
}

pub(super) fn rename<I: Id>(
    coded: Prepared<Coded>,
    endpoints: &Endpoints,
    vertices: &Vertices,
) -> Result<Prepared<EdgeList>> {
    let (ids, drops) = (vertices.ids(), vertices.drops_edges());
    let table = match endpoints.bound {
        None => Table::<I>::Sorted(I::keys(ids).map(ToOwned::to_owned).collect(), OnceLock::new()),
        Some(bound) if !drops && bound == ids.len() && bound == endpoints.ids.len() => Table::Same,
        Some(bound) => {
            let mut table = vec![ABSENT; bound];
            let used = i64::keys(ids).zip(0..).filter(|(id, _)| (0..bound as i64).contains(id));
            used.for_each(|(&id, index)| table[id as usize] = index);
            Table::Dense(table)
        }
    };
    coded.refine(Rename { table, drops })
}

#[derive(Serialize, Deserialize)]
struct Mark {
    bound: usize,
}

impl Reduce for Mark {
    type Output = Presence;

    fn zero(&self) -> Presence {
        Presence::new(self.bound)
    }

    fn merge(&self, seen: &mut Presence, later: Presence) -> Result<()> {
        seen.merge(&later);
        Ok(())
    }
}

impl Pass for Mark {
    type Block = Coded;
    type Scratch = ();
    const ANY_ORDER: bool = true;

    fn add(&self, seen: &mut Presence, block: &Coded, _: Partition, _: &mut ()) -> Result<()> {
        seen.mark(&block.edges.src);
        seen.mark(&block.edges.dst);
        Ok(())
    }
}

/// Gives a dictionary to a partition whose ids were small, when those of the whole graph are not.
#[derive(Serialize, Deserialize)]
struct WithDictionary;

impl Layout for WithDictionary {
    type Block = Coded;

    fn bytes(block: &Coded) -> usize {
        block.bytes()
    }
}

impl Refine for WithDictionary {
    type Input = Coded;

    fn refine(&self, mut block: Coded, _: Partition) -> Result<Coded> {
        if block.dictionary.is_none() && !block.edges.src.is_empty() {
            let widen = |codes: &Vec<u32>| {
                Arc::new(Int64Array::from_iter_values(codes.iter().map(|&id| id.into()))) as ArrayRef
            };
            block.encode::<i64>(&[[&block.edges.src, &block.edges.dst].map(widen)]);
        }
        Ok(block)
    }
}

#[derive(Serialize, Deserialize)]
struct Distinct<I>(PhantomData<I>);

impl<I: Id> Reduce for Distinct<I> {
    type Output = HashSet<I>;

    fn zero(&self) -> HashSet<I> {
        HashSet::default()
    }

    fn merge(&self, ids: &mut HashSet<I>, later: HashSet<I>) -> Result<()> {
        ids.extend(later);
        Ok(())
    }
}

impl<I: Id> Pass for Distinct<I> {
    type Block = Coded;
    type Scratch = ();
    const ANY_ORDER: bool = true;

    fn add(&self, ids: &mut HashSet<I>, block: &Coded, _: Partition, _: &mut ()) -> Result<()> {
        for id in block.dictionary.iter().flat_map(|dictionary| I::keys(dictionary)) {
            if !ids.contains(id) {
                ids.insert(id.to_owned());
            }
        }
        Ok(())
    }
}

/// From ids to indices.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
enum Table<I: Id> {
    Same,
    Dense(Vec<u32>),
    /// The ids in order, and a map of them that each machine makes for itself.
    Sorted(Vec<I>, #[serde(skip)] OnceLock<HashMap<I, u32>>),
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct Rename<I: Id> {
    table: Table<I>,
    drops: bool,
}

impl<I: Id> Layout for Rename<I> {
    type Block = EdgeList;

    fn bytes(edges: &EdgeList) -> usize {
        edges.bytes()
    }
}

impl<I: Id> Refine for Rename<I> {
    type Input = Coded;

    fn refine(&self, Coded { mut edges, dictionary, .. }: Coded, _: Partition) -> Result<EdgeList> {
        match &self.table {
            Table::Same => {}
            Table::Dense(table) => edges.rename(table),
            Table::Sorted(ids, map) => {
                let map = map.get_or_init(|| ids.iter().cloned().zip(0..).collect());
                let local = dictionary.iter().flat_map(|dictionary| I::keys(dictionary));
                edges.rename(&local.map(|id| map.get(id).copied().unwrap_or(ABSENT)).collect::<Vec<_>>());
            }
        }
        if self.drops {
            edges.drop_touching(ABSENT);
        }
        Ok(edges)
    }
}
