//! `graph`.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use tindra::arrow::datatypes::Field;
use tindra::prelude::*;

use crate::files::{Input, Output};

#[derive(Subcommand)]
pub enum Algorithm {
    /// Rank vertices by the edges into them. Ranks sum to the number of vertices, or to 1 with --source
    Pagerank {
        /// Run this many rounds [default: to convergence]
        #[arg(long, value_name = "N")]
        max_iter: Option<usize>,
        /// Stop when no rank changes by more than this [default: 1e-8, without --max-iter]
        #[arg(long, allow_negative_numbers = true)]
        tol: Option<f64>,
        /// The chance of jumping instead of following an edge [default: 0.15]
        #[arg(long, allow_negative_numbers = true, value_name = "P")]
        reset_probability: Option<f64>,
        /// Always jump to this vertex
        #[arg(long, allow_negative_numbers = true, value_name = "ID")]
        source: Option<String>,
        #[command(flatten)]
        job: Job,
    },
    /// Label each vertex with the smallest id that edges in either direction connect it to
    ConnectedComponents(Job),
    /// Count the hops from each vertex to each landmark
    ShortestPaths {
        /// The landmarks
        #[arg(long, required = true, allow_hyphen_values = true, value_delimiter = ',', value_name = "A,B")]
        landmarks: Vec<String>,
        /// Paths to the landmarks, from them, or undirected
        #[arg(long, default_value = "to")]
        direction: PathDirection,
        #[command(flatten)]
        job: Job,
    },
    /// Count the hops from a source to each vertex
    Bfs {
        #[command(flatten)]
        origin: Origin,
        #[command(flatten)]
        job: Job,
    },
    /// Find the least total weight from a source to each vertex
    Sssp {
        #[command(flatten)]
        origin: Origin,
        /// The edge column of weights
        #[arg(long, default_value = "weight", value_name = "NAME")]
        weight_col: String,
        #[command(flatten)]
        job: Job,
    },
}

#[derive(Args)]
pub struct Origin {
    /// The source vertex
    #[arg(long, allow_negative_numbers = true, value_name = "ID")]
    source: String,
    /// Paths from the source, to it, or undirected
    #[arg(long, default_value = "from")]
    direction: PathDirection,
}

#[derive(Args)]
pub struct Job {
    /// A table with src and dst columns, or a .txt file of `src dst [weight]` lines
    #[arg(long, value_name = "PATH")]
    edges: PathBuf,
    /// A table with an id column, or a .txt file of ids [default: the ids that the edges use]
    #[arg(long, value_name = "PATH")]
    vertices: Option<PathBuf>,
    /// What to do with an edge whose end is not a vertex: error, add or drop
    #[arg(long, default_value = "error", value_name = "HOW")]
    missing_vertices: MissingVertices,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    output: Output,
}

impl Job {
    /// An id such as `1.10` is not a number.
    fn read(&self, session: &Session, path: &Path, is_edges: bool) -> Result<DataFrame> {
        let name = path.to_string_lossy().to_lowercase();
        let is_list = [".txt", ".txt.gz", ".txt.zst"].iter().any(|suffix| name.ends_with(suffix));
        let format = self
            .input
            .format
            .filter(|&format| format != Format::EdgeList || is_edges)
            .or(is_list.then_some(Format::EdgeList));
        let is_wrong =
            |field: &Field| ["src", "dst", "id"].contains(&field.name().as_str()) && !field.data_type().is_integer();
        let table = self.input.read_keeping_text(session, path, format, is_wrong)?;
        if table.columns() == ["src"] && !is_edges { table.with_column_renamed("src", "id") } else { Ok(table) }
    }

    fn run(self, session: &Session, algorithm: impl FnOnce(Graph) -> Result<DataFrame>) -> Result<()> {
        self.output.check()?;
        let edges = self.read(session, &self.edges, true)?;
        let graph = match &self.vertices {
            Some(path) => Graph::new(self.read(session, path, false)?, edges)?,
            None => Graph::from_edges(edges)?,
        };
        self.output.write(&algorithm(graph.missing_vertices(self.missing_vertices))?)
    }
}

impl Algorithm {
    pub fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Pagerank { max_iter, tol, reset_probability, source, job } => {
                let params = max_iter.into_iter().fold(PageRank::new(), PageRank::max_iter);
                let params = tol.into_iter().fold(params, PageRank::tol);
                let params = reset_probability.into_iter().fold(params, PageRank::reset_probability);
                job.run(session, |graph| graph.pagerank(source.into_iter().fold(params, PageRank::source)))
            }
            Self::ConnectedComponents(job) => job.run(session, |graph| graph.connected_components()),
            Self::ShortestPaths { landmarks, direction, job } => {
                job.run(session, |graph| graph.shortest_paths(ShortestPaths::new(landmarks).direction(direction)))
            }
            Self::Bfs { origin, job } => {
                job.run(session, |graph| graph.bfs(Bfs::new(origin.source).direction(origin.direction)))
            }
            Self::Sssp { origin, weight_col, job } => job.run(session, |graph| {
                graph.sssp(Sssp::new(origin.source).direction(origin.direction).weight_col(&weight_col))
            }),
        }
    }
}
