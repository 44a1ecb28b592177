//! Finds the ids that edges use, and replaces their codes by dense indices. Ids are compared whole, never by hash.

use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, Int64Array};
use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tindra_core::Session;
use tindra_core::pass::{Layout, Partition, Pass, Prepared, Reduce, Refine};
use tindra_kernels::graph::{EdgeList, Interner, Keys, Presence};
use tindra_model::{Error, ErrorKind, Result};

use super::dictionary::Dictionaries;
use super::load::{Coded, Summary};
use super::vertices::interned;
use super::{ABSENT, Vertices};
use crate::id::Id;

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
    let coded = coded.refine(WithDictionary::default())?;
    let all = I::from_bytes(
        interned(coded.run(&Distinct)?.values().flat_map(|keys| keys.starting_at(0))).keys().starting_at(0),
    );
    let mut ids: Vec<&I::Key> = I::keys(&all).collect();
    session.install(|| ids.par_sort_unstable());
    Ok((coded, Endpoints { ids: I::to_array(ids.into_iter()), bound: None }))
}

/// Edges whose ends are already the indices of this many vertices.
pub(super) fn as_numbered((coded, summary): (Prepared<Coded>, Summary), vertices: usize) -> Result<Prepared<EdgeList>> {
    if summary.edges > 0 && summary.largest >= vertices as u64 {
        return Err(Error::new(ErrorKind::Format, "the saved graph's edges do not fit its vertices; save it again"));
    }
    coded.refine(Rename { table: Table::Same, drops: false })
}

pub(super) fn rename<I: Id>(
    coded: Prepared<Coded>,
    endpoints: &Endpoints,
    vertices: &Vertices,
) -> Result<Prepared<EdgeList>> {
    let (ids, drops) = (vertices.ids(), vertices.drops_edges());
    let table = match endpoints.bound {
        None => {
            let table = interned(I::bytes(ids));
            Table::Sorted(table.keys().clone(), table.into())
        }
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
#[derive(Default, Serialize, Deserialize)]
struct WithDictionary {
    #[serde(skip)]
    dictionaries: Dictionaries,
}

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
            block.encode::<i64>(&self.dictionaries, &[[&block.edges.src, &block.edges.dst].map(widen)]);
        }
        Ok(block)
    }
}

#[derive(Serialize, Deserialize)]
struct Distinct;

impl Reduce for Distinct {
    /// The ids of each dictionary.
    type Output = HashMap<u64, Arc<Keys>>;

    fn zero(&self) -> Self::Output {
        HashMap::default()
    }

    fn merge(&self, all: &mut Self::Output, later: Self::Output) -> Result<()> {
        for (name, keys) in later {
            let known = all.entry(name).or_default();
            if keys.count() > known.count() {
                *known = keys;
            }
        }
        Ok(())
    }
}

impl Pass for Distinct {
    type Block = Coded;
    type Scratch = ();
    const ANY_ORDER: bool = true;

    fn add(&self, all: &mut Self::Output, block: &Coded, _: Partition, _: &mut ()) -> Result<()> {
        self.merge(all, block.dictionary.iter().map(|dictionary| (dictionary.name, dictionary.keys())).collect())
    }
}

/// From ids to indices.
#[derive(Serialize, Deserialize)]
enum Table {
    Same,
    Dense(Vec<u32>),
    /// The ids in order, and a map of them that each machine makes for itself.
    Sorted(Arc<Keys>, #[serde(skip)] OnceLock<Interner>),
}

#[derive(Serialize, Deserialize)]
struct Rename {
    table: Table,
    drops: bool,
}

impl Layout for Rename {
    type Block = EdgeList;

    fn bytes(edges: &EdgeList) -> usize {
        edges.bytes()
    }
}

impl Refine for Rename {
    type Input = Coded;

    fn refine(&self, Coded { mut edges, dictionary, .. }: Coded, _: Partition) -> Result<EdgeList> {
        match &self.table {
            Table::Same => {}
            Table::Dense(table) => edges.rename(table),
            Table::Sorted(ids, map) => {
                let map = map.get_or_init(|| interned(ids.starting_at(0)));
                dictionary.iter().for_each(|dictionary| edges.rename(&dictionary.indices(map)));
            }
        }
        if self.drops {
            edges.drop_touching(ABSENT);
        }
        Ok(edges)
    }
}

tindra_core::register! { pass: Mark, Distinct; refine: WithDictionary, Rename; }
