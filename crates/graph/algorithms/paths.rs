//! Distances and shortest paths, as users ask for them.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Partition, Pass, Reduce};
use tindra_kernels::graph::Weight;
use tindra_model::{Error, Result};

use super::{Frontier, bfs, sssp};
use crate::build::{ABSENT, Lists, Order, Traversable, Vertices, Weights};
use crate::id::distinct;
use crate::{Graph, PathDirection, VertexId};

/// Declares parameters that wrap a [`Search`].
macro_rules! search {
    ($(#[$meta:meta])* $name:ident $(, $weight_col:ident)?) => {
        $(#[$meta])*
        #[derive(Clone, Debug)]
        #[must_use]
        pub struct $name(Search);

        impl $name {
            /// Along other paths.
            pub fn direction(self, direction: PathDirection) -> Self {
                Self(Search { direction, ..self.0 })
            }
            $(
                /// By the total of the weights in this column.
                pub fn $weight_col(self, weight_col: &str) -> Self {
                    Self(Search { weights: Some(Weights::of(weight_col)), ..self.0 })
                }
            )?
        }
    };
}

#[derive(Clone, Debug)]
struct Search {
    ids: Vec<VertexId>,
    direction: PathDirection,
    weights: Option<Weights>,
}

impl Search {
    fn from<T: Into<VertexId>>(ids: impl IntoIterator<Item = T>) -> Self {
        Self { ids: ids.into_iter().map(Into::into).collect(), direction: PathDirection::From, weights: None }
    }

    fn measure(&self) -> &'static str {
        if self.weights.is_some() { "distance" } else { "hops" }
    }
}

search! {
    /// The parameters of [`Graph::bfs`]. An id alone converts to them.
    Bfs
}

search! {
    /// The parameters of [`Graph::sssp`]. An id alone converts to them.
    Sssp, weight_col
}

search! {
    /// The parameters of [`Graph::shortest_paths`].
    ShortestPaths, weight_col
}

search! {
    /// The parameters of [`Graph::nearest`] and [`Graph::path`].
    Sources, weight_col
}

impl Bfs {
    /// Along paths from `source`.
    pub fn new(source: impl Into<VertexId>) -> Self {
        Self(Search::from([source]))
    }
}

impl Sssp {
    /// Along paths from `source`, with the weights in the column `weight`.
    pub fn new(source: impl Into<VertexId>) -> Self {
        Self(Search::from([source])).weight_col("weight")
    }
}

impl ShortestPaths {
    /// Along paths of fewest edges from each vertex to each landmark, as in GraphX.
    pub fn new<T: Into<VertexId>>(landmarks: impl IntoIterator<Item = T>) -> Self {
        Self(Search::from(landmarks)).direction(PathDirection::To)
    }
}

impl Sources {
    /// Along paths of fewest edges from any of `sources`.
    pub fn new<T: Into<VertexId>>(sources: impl IntoIterator<Item = T>) -> Self {
        Self(Search::from(sources))
    }
}

impl<T: Into<VertexId>> From<T> for Bfs {
    fn from(source: T) -> Self {
        Self::new(source)
    }
}

impl<T: Into<VertexId>> From<T> for Sssp {
    fn from(source: T) -> Self {
        Self::new(source)
    }
}

fn nulls(count: usize, is_valid: impl Fn(usize) -> bool) -> Option<NullBuffer> {
    Some(NullBuffer::new(BooleanBuffer::collect_bool(count, is_valid)))
}

fn hop_array(hops: Vec<i64>) -> ArrayRef {
    let reached = nulls(hops.len(), |vertex| hops[vertex] >= 0);
    Arc::new(Int64Array::new(hops.into(), reached))
}

fn distance_array(distances: Vec<f64>) -> ArrayRef {
    let reached = nulls(distances.len(), |vertex| distances[vertex].is_finite());
    Arc::new(Float64Array::new(distances.into(), reached))
}

/// How a vertex is reached; the least is the one that counts.
#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
struct Arrival {
    hops: u32,
    source: u32,
    previous: u32,
}

const UNREACHED: Arrival = Arrival { hops: ABSENT, source: ABSENT, previous: ABSENT };

/// One level of a search over the edges that lie on shortest paths. Edges of weight 0 thus make no cycle.
#[derive(Serialize, Deserialize)]
struct Trace<W> {
    frontier: Frontier,
    arrivals: Vec<Arrival>,
    /// Empty if edges have no weights.
    distances: Vec<f64>,
    weight: std::marker::PhantomData<W>,
}

impl<W: Weight> Reduce for Trace<W> {
    /// Vertices that are newly reached, each with the one before it.
    type Output = Vec<(u32, u32)>;

    fn zero(&self) -> Self::Output {
        vec![]
    }

    fn merge(&self, found: &mut Self::Output, later: Self::Output) -> Result<()> {
        found.extend(later);
        Ok(())
    }
}

impl<W: Weight> Pass for Trace<W> {
    type Block = Lists<W>;
    type Scratch = ();
    const ANY_ORDER: bool = true;

    fn add(&self, found: &mut Self::Output, lists: &Lists<W>, at: Partition, _: &mut ()) -> Result<()> {
        lists.visit(self.frontier.of_block(at.index), |vertex, neighbours| {
            let base = self.distances.get(vertex as usize);
            for (next, weight) in neighbours.iter().map(|next| (next.vertex as usize, { next.weight }.value())) {
                if base.is_none_or(|base| base + weight == self.distances[next]) && self.arrivals[next].hops == ABSENT {
                    found.push((next as u32, vertex));
                }
            }
        });
        Ok(())
    }

    fn partitions(&self) -> Option<&[usize]> {
        Some(self.frontier.blocks())
    }

    fn is_light(&self) -> bool {
        self.frontier.is_light(1)
    }
}

/// The shortest paths from some sources.
struct Forest {
    vertices: Vertices,
    arrivals: Vec<Arrival>,
    lengths: ArrayRef,
}

fn trace<W: Weight>(graph: &Traversable<W>, mut level: Vec<u32>, distances: Vec<f64>) -> Result<Forest> {
    let arrivals = vec![UNREACHED; graph.vertices.count()];
    let mut pass = Trace { frontier: Frontier::new(graph), arrivals, distances, weight: std::marker::PhantomData };
    level.iter().for_each(|&source| pass.arrivals[source as usize] = Arrival { hops: 0, source, previous: ABSENT });
    while pass.frontier.refill(level.drain(..)) {
        for (vertex, previous) in graph.blocks.run(&pass)? {
            let before = pass.arrivals[previous as usize];
            let (offered, known) =
                (Arrival { hops: before.hops + 1, previous, ..before }, &mut pass.arrivals[vertex as usize]);
            level.extend((known.hops == ABSENT).then_some(vertex));
            *known = if offered < *known { offered } else { *known };
        }
    }
    let hops = || {
        hop_array(
            pass.arrivals.iter().map(|arrival| if arrival.hops == ABSENT { -1 } else { arrival.hops.into() }).collect(),
        )
    };
    let lengths = if pass.distances.is_empty() { hops() } else { distance_array(pass.distances) };
    Ok(Forest { vertices: graph.vertices.clone(), arrivals: pass.arrivals, lengths })
}

impl Graph {
    /// Adds `hops`: the fewest edges from the source, or null where there is no path.
    pub fn bfs(&self, params: impl Into<Bfs>) -> Result<DataFrame> {
        self.lengths(params.into().0, vec!["hops".into()], "source")
    }

    /// Adds `distance`: the least total weight of a path from the source, or null where there is none.
    /// A negative, null or infinite weight is an error.
    pub fn sssp(&self, params: impl Into<Sssp>) -> Result<DataFrame> {
        self.lengths(params.into().0, vec!["distance".into()], "source")
    }

    /// Adds `hops_ID` for each landmark, or with weights `distance_ID`: the length of the shortest path to it, or null
    /// where there is none.
    pub fn shortest_paths(&self, ShortestPaths(search): ShortestPaths) -> Result<DataFrame> {
        distinct(&search.ids, "landmarks")?;
        let names = search.ids.iter().map(|id| format!("{}_{id}", search.measure())).collect();
        self.lengths(search, names, "landmark")
    }

    /// Adds, from one traversal: the `nearest` source; the `hops`, or with weights the `distance`, from it; and the
    /// vertex that is `previous` on the way. Ties go to the fewest edges, and then to the smallest ids.
    pub fn nearest(&self, Sources(search): Sources) -> Result<DataFrame> {
        let names = ["nearest", search.measure(), "previous"];
        self.check_outputs(names)?;
        let Forest { vertices, arrivals, lengths } = self.forest(search)?;
        let ids = |of: fn(&Arrival) -> u32| vertices.ids_of(arrivals.iter().map(of).collect());
        self.result(
            &vertices,
            names.into_iter().zip([ids(|arrival| arrival.source)?, lengths, ids(|arrival| arrival.previous)?]),
        )
    }

    /// The vertices of a shortest path between `target` and the nearest source, in the order of travel, with their
    /// `hops` or `distance` from that source. There are no rows if there is no path.
    pub fn path(&self, Sources(search): Sources, target: impl Into<VertexId>) -> Result<DataFrame> {
        let (measure, leads_to_source) = (search.measure(), search.direction == PathDirection::To);
        self.check_outputs([measure])?;
        let Forest { vertices, arrivals, lengths } = self.forest(search)?;
        let target =
            Some(vertices.index_of(&target.into(), "target")?).filter(|&target| arrivals[target as usize] != UNREACHED);
        let mut path: Vec<u32> =
            std::iter::successors(target, |&at| Some(arrivals[at as usize].previous).filter(|&next| next != ABSENT))
                .collect();
        if !leads_to_source {
            path.reverse();
        }
        let rows = arrow::compute::take_record_batch(
            &self.table(&vertices).with_results([(measure, lengths)])?,
            &UInt32Array::from(path),
        )?;
        self.session().from_batches(rows.schema(), [rows])
    }

    fn forest(&self, Search { ids, direction, weights }: Search) -> Result<Forest> {
        if ids.is_empty() {
            return Err(Error::parameter("sources must name at least one vertex"));
        }
        if weights.is_none() {
            let graph = self.lists::<()>(None, direction, Order::Any)?;
            return self.session().install(|| trace(&graph, graph.vertices.set_of(&ids, "source")?, vec![]));
        }
        let graph = self.lists::<f64>(weights, direction, Order::Any)?;
        let sources = graph.vertices.set_of(&ids, "source")?;
        self.session().install(|| trace(&graph, sources.clone(), sssp::distances(self.session(), &graph, &sources)?))
    }

    /// A column for each source.
    fn lengths(&self, Search { ids, direction, weights }: Search, names: Vec<String>, role: &str) -> Result<DataFrame> {
        self.check_outputs(&names)?;
        let search_each = |vertices: &Vertices, search: &(dyn Fn(u32) -> Result<ArrayRef> + Sync)| {
            let sources = ids.iter().map(|id| vertices.index_of(id, role)).collect::<Result<Vec<_>>>()?;
            let progress = self.session().progress("searches", sources.len());
            let columns = self.session().install(|| {
                sources
                    .into_iter()
                    .map(|source| search(source).inspect(|_| progress.advance(1)))
                    .collect::<Result<Vec<_>>>()
            })?;
            self.result(vertices, names.iter().zip(columns))
        };
        if weights.is_none() {
            let graph = self.lists::<()>(None, direction, Order::Any)?;
            return search_each(&graph.vertices, &|source| bfs::hops(&graph, source).map(hop_array));
        }
        let graph = self.lists::<f64>(weights, direction, Order::Any)?;
        search_each(&graph.vertices, &|source| sssp::distances(self.session(), &graph, &[source]).map(distance_array))
    }
}

tindra_core::register! { pass: Trace<()>, Trace<f64>; }
