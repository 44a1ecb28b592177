//! From frames to blocks of edges between dense vertex indices.

mod blocks;
mod dictionary;
mod load;
mod rename;
mod vertices;
mod whole;

use std::any::Any;
use std::sync::Arc;

use blocks::IntoTiles;
pub(crate) use blocks::{IntoAdjacency, Lists, Order};
pub(crate) use load::Weights;
use parking_lot::Mutex;
use tindra_core::pass::{Layout, Prepared, Shuffle, View};
use tindra_core::{Phase, Session};
use tindra_kernels::graph::{EdgeList, Tiles, Weight};
use tindra_model::{Result, schema};
pub(crate) use vertices::{ABSENT, Vertices, interned};
pub(crate) use whole::{Gathered, OnWhole};

use crate::id::Id;
use crate::{Graph, PathDirection};

/// The vertices, numbered in order of their ids, and the edges between those numbers.
pub(crate) fn index(graph: &Graph, weights: Option<&Weights>) -> Result<(Vertices, Prepared<EdgeList>)> {
    fn with_ids<I: Id>(graph: &Graph, weights: Option<&Weights>) -> Result<(Vertices, Prepared<EdgeList>)> {
        if let Some(numbered) = &graph.numbered {
            let vertices = graph.vertex_table()?;
            let edges = rename::as_numbered(load::load::<i64>(numbered, graph.missing, weights)?, vertices.count())?;
            return Ok((vertices, edges));
        }
        let (loaded, endpoints) =
            rename::endpoints::<I>(graph.session(), load::load::<I>(&graph.edges, graph.missing, weights)?)?;
        let vertices = Vertices::new::<I>(graph, &endpoints.ids)?;
        rename::rename::<I>(loaded, &endpoints, &vertices).map(|edges| (vertices, edges))
    }
    if let Some(weights) = weights {
        schema::find_numbers(&graph.edges.schema(), &weights.column).map_err(|error| error.context("edges"))?;
    }
    if graph.has_text_ids { with_ids::<String>(graph, weights) } else { with_ids::<i64>(graph, weights) }
}

/// What tells one form of a graph from another of its type.
#[derive(Default, PartialEq)]
struct Key {
    weights: Option<Weights>,
    lists: Option<(PathDirection, Order)>,
}

/// The forms of a graph that algorithms have needed.
#[derive(Default)]
pub(crate) struct Forms(Mutex<Vec<(Key, Arc<dyn Any + Send + Sync>)>>);

impl Forms {
    fn find<T: Any + Send + Sync>(&self, key: &Key) -> Option<Arc<T>> {
        self.0.lock().iter().filter(|(known, _)| known == key).find_map(|(_, built)| built.clone().downcast().ok())
    }

    /// Two threads that race here both build; holding the lock across parallel work could deadlock instead.
    fn get<T: Any + Send + Sync>(
        &self,
        session: &Session,
        key: Key,
        build: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        if let Some(built) = self.find(&key) {
            return Ok(built);
        }
        let built = Arc::new(session.timed(Phase::Build, build)?);
        self.0.lock().push((key, built.clone()));
        Ok(built)
    }
}

/// A graph as a list of edges.
pub(crate) struct Indexed {
    pub vertices: Vertices,
    pub edge_count: u64,
    /// Once there are blocks that hold every edge, this is only a view of those.
    edges: Mutex<Arc<Prepared<EdgeList>>>,
}

impl Indexed {
    pub fn edges(&self) -> Arc<Prepared<EdgeList>> {
        self.edges.lock().clone()
    }
}

/// A graph as blocks, each with the edges of a range of vertices.
pub(crate) struct Blocked<B> {
    pub vertices: Vertices,
    pub blocks: Arc<Prepared<B>>,
    /// At least 1.
    pub mean_degree: f64,
}

/// A graph as the neighbours that a traversal reaches next.
pub(crate) type Traversable<W> = Blocked<Lists<W>>;

impl<B> Blocked<B> {
    fn new(vertices: Vertices, edges: u64, blocks: Prepared<B>) -> Self {
        Self {
            mean_degree: (edges as f64 / vertices.count().max(1) as f64).max(1.0),
            vertices,
            blocks: Arc::new(blocks),
        }
    }
}

impl Graph {
    pub(crate) fn indexed(&self) -> Result<Arc<Indexed>> {
        self.structure.get(self.session(), Key::default(), || {
            index(self, None).map(|(vertices, edges)| Indexed {
                vertices,
                edge_count: edges.rows(),
                edges: Arc::new(edges).into(),
            })
        })
    }

    /// The vertex table, given that of some form, which another graph with the same structure may have built.
    pub(crate) fn table(&self, of_form: &Vertices) -> Vertices {
        let indexed = || self.structure.find::<Indexed>(&Key::default()).map(|graph| graph.vertices.clone());
        self.attributes.clone().or_else(indexed).unwrap_or_else(|| of_form.clone())
    }

    /// Weights are read anew with their edges. That list is not kept: it would double the memory.
    fn blocked<B: Send + Sync + 'static, S>(
        &self,
        key: Key,
        layout: impl Fn(&Vertices) -> S,
        has_each_edge: bool,
    ) -> Result<Arc<Blocked<B>>>
    where
        S: Shuffle<Input = EdgeList> + Layout<Block = B> + View<Input = B, Block = EdgeList>,
    {
        if let Some(weights) = key.weights.clone() {
            return self.weighted.get(self.session(), key, || {
                let (vertices, edges) = index(self, Some(&weights))?;
                let (count, layout) = (edges.rows(), layout(&vertices));
                Ok(Blocked::new(vertices, count, edges.into_shuffled(layout)?))
            });
        }
        let graph = self.indexed()?;
        self.structure.get(self.session(), key, || {
            let built =
                Blocked::new(graph.vertices.clone(), graph.edge_count, graph.edges().shuffle(layout(&graph.vertices))?);
            if has_each_edge {
                *graph.edges.lock() = Arc::new(built.blocks.view(layout(&graph.vertices))?);
            }
            Ok(built)
        })
    }

    /// The edges into each block of vertices. `W` is `f64` if there are weights.
    pub(crate) fn tiles<W: Weight>(&self, weights: Option<Weights>) -> Result<Arc<Blocked<Tiles<W>>>> {
        self.blocked(Key { weights, lists: None }, |vertices| IntoTiles::<W>::new(vertices.ranges()), true)
    }

    /// `W` is `f64` if there are weights.
    pub(crate) fn lists<W: Weight>(
        &self,
        weights: Option<Weights>,
        direction: PathDirection,
        order: Order,
    ) -> Result<Arc<Traversable<W>>> {
        let has_each_edge = order != Order::Simple && direction != PathDirection::Undirected;
        let key = Key { weights, lists: Some((direction, order)) };
        self.blocked(key, |vertices| IntoAdjacency::<W>::new(vertices.ranges(), direction, order), has_each_edge)
    }
}
