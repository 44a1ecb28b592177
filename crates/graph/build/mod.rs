//! From frames to blocks of edges between dense vertex indices.

mod blocks;
mod load;
mod rename;
mod vertices;

use std::sync::OnceLock;

use tindra_core::pass::Prepared;
use tindra_core::{Phase, Session};
use tindra_kernels::graph::{Adjacency, EdgeList, Ranges, Tiles, Weight};
use tindra_model::{Result, schema};
pub(crate) use vertices::Vertices;

use crate::id::Id;
use crate::{Graph, PathDirection};

/// Adjacency lists for each [`PathDirection`], once built.
type ByDirection<W> = [OnceLock<Prepared<Adjacency<W>>>; 3];

/// A graph whose vertices are numbered in order of their ids.
pub(crate) struct Indexed {
    session: Session,
    pub vertices: Vertices,
    pub edges: Prepared<EdgeList>,
    /// The column that gave the edges' weights, if they have any.
    pub weight: Option<String>,
    tiles: OnceLock<Prepared<Tiles>>,
    plain: ByDirection<()>,
    weighted: ByDirection<f64>,
}

impl Indexed {
    pub fn new(graph: &Graph, weight: Option<&str>) -> Result<Self> {
        if let Some(weight) = weight {
            schema::find_numbers(&graph.edges.schema(), weight).map_err(|error| error.context("edges"))?;
        }
        if graph.has_text_ids { Self::with_ids::<String>(graph, weight) } else { Self::with_ids::<i64>(graph, weight) }
    }

    fn with_ids<I: Id>(graph: &Graph, weight: Option<&str>) -> Result<Self> {
        let (loaded, endpoints) = rename::endpoints::<I>(graph.session(), load::load::<I>(graph, weight)?)?;
        let vertices = Vertices::new::<I>(graph, &endpoints.ids)?;
        let edges = rename::rename::<I>(loaded, &endpoints, &vertices)?;
        let (session, weight) = (graph.session().clone(), weight.map(String::from));
        Ok(Self {
            session,
            vertices,
            edges,
            weight,
            tiles: OnceLock::new(),
            plain: Default::default(),
            weighted: Default::default(),
        })
    }

    pub fn ranges(&self) -> Ranges {
        Ranges::new(self.vertices.count())
    }

    /// Two threads that race here both build; holding a lock across parallel work could deadlock instead.
    fn once<'a, T>(&self, cell: &'a OnceLock<T>, build: impl FnOnce() -> Result<T>) -> Result<&'a T> {
        if let Some(built) = cell.get() {
            return Ok(built);
        }
        let built = self.session.timed(Phase::Build, build)?;
        Ok(cell.get_or_init(|| built))
    }

    /// The edges into each block of vertices.
    pub fn tiles(&self) -> Result<&Prepared<Tiles>> {
        self.once(&self.tiles, || self.edges.shuffle(&blocks::IntoTiles(self.ranges())))
    }

    fn adjacency<'a, W: Weight>(
        &self,
        cells: &'a ByDirection<W>,
        direction: PathDirection,
    ) -> Result<&'a Prepared<Adjacency<W>>> {
        self.once(&cells[direction as usize], || {
            self.edges.shuffle(&blocks::IntoAdjacency::new(self.ranges(), direction))
        })
    }

    /// The neighbours that a traversal from a source reaches next.
    pub fn neighbours(&self, direction: PathDirection) -> Result<&Prepared<Adjacency<()>>> {
        self.adjacency(&self.plain, direction)
    }

    /// The same with weights, which the edges must have.
    pub fn weighted_neighbours(&self, direction: PathDirection) -> Result<&Prepared<Adjacency<f64>>> {
        self.adjacency(&self.weighted, direction)
    }
}
