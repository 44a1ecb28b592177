//! From frames to blocks of edges between dense vertex indices.

mod blocks;
mod load;
mod rename;
mod vertices;

use std::sync::Arc;

use blocks::{IntoAdjacency, IntoTiles};
use parking_lot::Mutex;
use tindra_core::pass::Prepared;
use tindra_core::{Phase, Session};
use tindra_kernels::graph::{Adjacency, EdgeList, Tiles, Weight};
use tindra_model::{Result, schema};
pub(crate) use vertices::Vertices;

use crate::id::Id;
use crate::{Graph, PathDirection};

/// The vertices, numbered in order of their ids, and the edges between those numbers.
fn index(graph: &Graph, weight: Option<&str>) -> Result<(Vertices, Prepared<EdgeList>)> {
    fn with_ids<I: Id>(graph: &Graph, weight: Option<&str>) -> Result<(Vertices, Prepared<EdgeList>)> {
        let (loaded, endpoints) = rename::endpoints::<I>(graph.session(), load::load::<I>(graph, weight)?)?;
        let vertices = Vertices::new::<I>(graph, &endpoints.ids)?;
        rename::rename::<I>(loaded, &endpoints, &vertices).map(|edges| (vertices, edges))
    }
    if graph.has_text_ids { with_ids::<String>(graph, weight) } else { with_ids::<i64>(graph, weight) }
}

/// Values that are built when first asked for.
struct Built<K, T>(Mutex<Vec<(K, Arc<T>)>>);

impl<K, T> Default for Built<K, T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: PartialEq, T> Built<K, T> {
    /// Two threads that race here both build; holding the lock across parallel work could deadlock instead.
    fn get(&self, session: &Session, key: K, build: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        if let Some((_, built)) = self.0.lock().iter().find(|(known, _)| *known == key) {
            return Ok(built.clone());
        }
        let built = Arc::new(session.timed(Phase::Build, build)?);
        self.0.lock().push((key, built.clone()));
        Ok(built)
    }
}

/// The forms of a graph that algorithms have needed.
#[derive(Default)]
pub(crate) struct Forms {
    indexed: Built<(), Indexed>,
    tiles: Built<(), Prepared<Tiles>>,
    plain: Built<PathDirection, Traversable<()>>,
    weighted: Built<(String, PathDirection), Traversable<f64>>,
}

/// A graph as a list of edges.
pub(crate) struct Indexed {
    pub vertices: Vertices,
    pub edges: Prepared<EdgeList>,
}

/// A graph as the neighbours that a traversal reaches next.
pub(crate) struct Traversable<W: Weight> {
    pub vertices: Vertices,
    pub neighbours: Prepared<Adjacency<W>>,
    /// At least 1.
    pub mean_degree: f64,
}

impl<W: Weight> Traversable<W> {
    fn new(vertices: Vertices, edges: u64, neighbours: Prepared<Adjacency<W>>) -> Self {
        Self { mean_degree: (edges as f64 / vertices.count() as f64).max(1.0), vertices, neighbours }
    }
}

impl Graph {
    pub(crate) fn indexed(&self) -> Result<Arc<Indexed>> {
        self.forms
            .indexed
            .get(self.session(), (), || index(self, None).map(|(vertices, edges)| Indexed { vertices, edges }))
    }

    /// The edges into each block of vertices.
    pub(crate) fn tiles(&self) -> Result<Arc<Prepared<Tiles>>> {
        let graph = self.indexed()?;
        self.forms.tiles.get(self.session(), (), || graph.edges.shuffle(&IntoTiles(graph.vertices.ranges())))
    }

    pub(crate) fn traversable(&self, direction: PathDirection) -> Result<Arc<Traversable<()>>> {
        let graph = self.indexed()?;
        self.forms.plain.get(self.session(), direction, || {
            let neighbours = graph.edges.shuffle(&IntoAdjacency::new(graph.vertices.ranges(), direction))?;
            Ok(Traversable::new(graph.vertices.clone(), graph.edges.rows(), neighbours))
        })
    }

    /// Reads the edges anew, with their weights. That list is not kept: it would double the memory.
    pub(crate) fn weighted(&self, weight: &str, direction: PathDirection) -> Result<Arc<Traversable<f64>>> {
        schema::find_numbers(&self.edges.schema(), weight).map_err(|error| error.context("edges"))?;
        self.forms.weighted.get(self.session(), (weight.into(), direction), || {
            let (vertices, edges) = index(self, Some(weight))?;
            let (count, layout) = (edges.rows(), IntoAdjacency::new(vertices.ranges(), direction));
            Ok(Traversable::new(vertices, count, edges.into_shuffled(&layout)?))
        })
    }
}
