//! Hop counts by breadth-first search, one pass a level. Visited vertices are one bit each, so the test that
//! every edge needs stays in cache.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Partition, Pass, Reduce};
use tindra_kernels::graph::{Adjacency, Visited};
use tindra_model::{Error, Result};

use super::frontier::Frontier;
use crate::build::Traversable;
use crate::{Graph, PathDirection, VertexId};

/// The parameters of [`Graph::bfs`]. An id alone converts to them.
#[derive(Clone, Debug)]
#[must_use]
pub struct Bfs {
    source: VertexId,
    direction: PathDirection,
}

impl Bfs {
    /// Along paths from `source`.
    pub fn new(source: impl Into<VertexId>) -> Self {
        Self { source: source.into(), direction: PathDirection::From }
    }

    /// Along other paths.
    pub fn direction(self, direction: PathDirection) -> Self {
        Self { direction, ..self }
    }
}

impl<T: Into<VertexId>> From<T> for Bfs {
    fn from(source: T) -> Self {
        Self::new(source)
    }
}

/// The parameters of [`Graph::shortest_paths`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ShortestPaths {
    landmarks: Vec<VertexId>,
    direction: PathDirection,
}

impl ShortestPaths {
    /// Along paths from each vertex to each landmark, as in GraphX.
    pub fn new<T: Into<VertexId>>(landmarks: impl IntoIterator<Item = T>) -> Self {
        Self { landmarks: landmarks.into_iter().map(Into::into).collect(), direction: PathDirection::To }
    }

    /// Along other paths.
    pub fn direction(self, direction: PathDirection) -> Self {
        Self { direction, ..self }
    }
}

impl Graph {
    /// Adds `hops`: the fewest edges from the source, or null where there is no path.
    pub fn bfs(&self, params: impl Into<Bfs>) -> Result<DataFrame> {
        let Bfs { source, direction } = params.into();
        self.hop_columns(&[source], vec!["hops".into()], "source", direction)
    }

    /// Adds `hops_ID` for each landmark: the fewest edges to it, or null where there is no path.
    pub fn shortest_paths(&self, params: ShortestPaths) -> Result<DataFrame> {
        let ShortestPaths { landmarks, direction } = params;
        if landmarks.is_empty() {
            return Err(Error::parameter("landmarks must name at least one vertex"));
        }
        if let Some((_, twice)) = landmarks.iter().enumerate().find(|(index, id)| landmarks[..*index].contains(id)) {
            return Err(Error::parameter(format!("landmarks has {:?} twice; keep one", twice.0)));
        }
        self.hop_columns(&landmarks, landmarks.iter().map(|id| format!("hops_{id}")).collect(), "landmark", direction)
    }

    fn hop_columns(
        &self,
        sources: &[VertexId],
        names: Vec<String>,
        role: &str,
        direction: PathDirection,
    ) -> Result<DataFrame> {
        self.check_outputs(&names)?;
        let graph = self.traversable(direction)?;
        let sources = sources.iter().map(|id| graph.vertices.index_of(id, role)).collect::<Result<Vec<_>>>()?;
        let progress = self.session().progress("searches", sources.len());
        let search = |&source: &u32| hops(&graph, source).inspect(|_| progress.advance(1));
        let columns = self.session().install(|| sources.iter().map(search).collect::<Result<Vec<_>>>())?;
        graph.vertices.with_results(self.session(), names.into_iter().zip(columns))
    }
}

fn hops(graph: &Traversable<()>, source: u32) -> Result<ArrayRef> {
    let (neighbours, count) = (&graph.neighbours, graph.vertices.count());
    let (mut hops, mut found) = (vec![-1i64; count], vec![source]);
    let mut level = Expand { frontier: Frontier::new(graph), visited: Visited::new(count) };
    for depth in 0.. {
        found.retain(|&vertex| {
            level.visited.insert(vertex);
            let is_new = hops[vertex as usize] < 0;
            if is_new {
                hops[vertex as usize] = depth;
            }
            is_new
        });
        if !level.frontier.refill(found) {
            break;
        }
        found = neighbours.run(&level)?;
    }
    let reached = NullBuffer::new(BooleanBuffer::collect_bool(count, |vertex| hops[vertex] >= 0));
    Ok(Arc::new(Int64Array::new(hops.into(), Some(reached))))
}

#[derive(Serialize, Deserialize)]
struct Expand {
    frontier: Frontier,
    visited: Visited,
}

impl Reduce for Expand {
    /// The next level, perhaps with repeats.
    type Output = Vec<u32>;

    fn zero(&self) -> Vec<u32> {
        vec![]
    }

    fn merge(&self, found: &mut Vec<u32>, later: Vec<u32>) -> Result<()> {
        found.extend(later);
        Ok(())
    }
}

impl Pass for Expand {
    type Block = Adjacency<()>;
    type Scratch = ();
    const ANY_ORDER: bool = true;

    fn add(&self, found: &mut Vec<u32>, block: &Adjacency<()>, at: Partition, _: &mut ()) -> Result<()> {
        block.expand(self.frontier.of_block(at.index), &self.visited, found);
        Ok(())
    }

    fn partitions(&self) -> Option<&[usize]> {
        Some(self.frontier.blocks())
    }

    fn is_light(&self) -> bool {
        self.frontier.is_light()
    }
}
