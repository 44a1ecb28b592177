//! `graph`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use tindra::ErrorKind;
use tindra::prelude::*;

use crate::files::{Input, Output};
use crate::graph_files::{GraphFiles, listed_ids};
use crate::report::ReportFlag;
use crate::terminal;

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
        /// Always jump to this vertex; if repeated, to any of them
        #[arg(long, allow_negative_numbers = true, value_name = "ID")]
        source: Vec<String>,
        /// Give a column of ranks for each --source alone
        #[arg(long, requires = "source")]
        by_source: bool,
        /// Jump from a vertex with no edges out in every round, which GraphX does not
        #[arg(long)]
        spread_sinks: bool,
        #[command(flatten)]
        weights: Weights,
        #[command(flatten)]
        job: Job,
    },
    /// Label each vertex with the smallest id that edges in either direction connect it to
    ConnectedComponents(Job),
    /// Label each vertex with the smallest id that it has paths both to and from
    StronglyConnectedComponents(Job),
    /// Find the hops, or the distance, from each vertex to each landmark
    ShortestPaths {
        /// The landmarks
        #[arg(long, required = true, allow_hyphen_values = true, value_delimiter = ',', value_name = "A,B")]
        landmarks: Vec<String>,
        /// Paths to the landmarks, from them, or undirected
        #[arg(long, default_value = "to")]
        direction: PathDirection,
        #[command(flatten)]
        weights: Weights,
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
    /// Find the nearest of many sources for each vertex, how far it is, and the step before
    Nearest {
        /// The sources
        #[arg(
            long,
            allow_hyphen_values = true,
            value_delimiter = ',',
            value_name = "A,B",
            required_unless_present = "sources_file"
        )]
        sources: Vec<String>,
        /// A table with an id column, or a .txt file of ids, with more sources
        #[arg(long, value_name = "PATH")]
        sources_file: Option<PathBuf>,
        /// Paths from the sources, to them, or undirected
        #[arg(long, default_value = "from")]
        direction: PathDirection,
        #[command(flatten)]
        weights: Weights,
        #[command(flatten)]
        job: Job,
    },
    /// List the vertices of a shortest path
    Path {
        #[command(flatten)]
        origin: Origin,
        /// The other end of the path
        #[arg(long, allow_negative_numbers = true, value_name = "ID")]
        target: String,
        #[command(flatten)]
        weights: Weights,
        #[command(flatten)]
        job: Job,
    },
    /// Count each vertex's edges
    Degrees {
        /// The edges in, out, or both
        #[arg(long, default_value = "both", conflicts_with = "undirected")]
        direction: EdgeDirection,
        #[command(flatten)]
        job: Job,
    },
    /// Count the triangles that each vertex is a corner of
    TriangleCount(Job),
    /// Find the share of each vertex's pairs of neighbours that an edge joins
    ClusteringCoefficient {
        /// Count each direction between two neighbours apart
        #[arg(long)]
        directed: bool,
        #[command(flatten)]
        job: Job,
    },
    /// Find the deepest k-core that each vertex is in
    KCore(Job),
    /// Give each vertex the commonest label of its neighbours, round after round
    LabelPropagation {
        /// The number of rounds
        #[arg(long, default_value_t = 5, value_name = "N")]
        max_iter: usize,
        #[command(flatten)]
        job: Job,
    },
    /// Find communities by the Louvain method, and print their modularity to standard error
    Louvain {
        /// More than 1 favours smaller communities
        #[arg(long, default_value_t = 1.0, allow_negative_numbers = true)]
        resolution: f64,
        #[command(flatten)]
        weights: Weights,
        #[command(flatten)]
        job: Job,
    },
    /// Find how many shortest paths pass through each vertex
    Betweenness {
        /// Estimate from this many random sources [default: exact, from all]
        #[arg(long, value_name = "N")]
        samples: Option<usize>,
        /// The seed of those sources
        #[arg(long, default_value_t = 0, requires = "samples")]
        seed: u64,
        /// Divide by the number of pairs of other vertices
        #[arg(long)]
        normalized: bool,
        #[command(flatten)]
        job: Job,
    },
    /// Find the matches of a pattern, with a column NAME_COLUMN for each column of each name
    Motif {
        /// Such as "(a)-[e]->(b); (b)-[]->(c); !(c)-[]->(a)"
        pattern: String,
        /// A SQL condition on the matches, such as "a.id < c.id"
        #[arg(long = "where", value_name = "CONDITION")]
        condition: Option<String>,
        #[command(flatten)]
        job: Job,
    },
}

#[derive(Args)]
pub struct Weights {
    /// The edge column of weights [default: none]
    #[arg(long, value_name = "NAME")]
    weight_col: Option<String>,
}

impl Weights {
    fn onto<P>(&self, params: P, set: fn(P, &str) -> P) -> P {
        self.weight_col.as_deref().into_iter().fold(params, set)
    }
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
    #[command(flatten)]
    files: GraphFiles,
    /// Take every edge both ways
    #[arg(long)]
    undirected: bool,
    #[command(flatten)]
    report: ReportFlag,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    output: Output,
}

impl Job {
    /// For an algorithm that takes every edge both ways by itself.
    fn both_ways(self) -> Self {
        Self { undirected: false, ..self }
    }

    fn run(self, session: &Session, algorithm: impl FnOnce(Graph) -> Result<DataFrame>) -> Result<()> {
        self.output.check()?;
        let (watch, graph) = (self.report.start(session)?, self.files.load(session, &self.input)?);
        let result = algorithm(if self.undirected { graph.undirected()? } else { graph.clone() })?;
        self.output.write(&result)?;
        watch.finish(&tindra::shown(&self.files.edges), &result, |report| report.vertices(&result)?.graph(&graph))
    }
}

/// The fields of struct columns as columns, in the rows that meet a condition on either.
fn flattened(matches: &DataFrame, condition: Option<&str>) -> Result<DataFrame> {
    let (schema, mut columns) = (matches.schema(), vec![]);
    for whole in schema.fields() {
        if let DataType::Struct(parts) = whole.data_type() {
            columns.extend(parts.iter().map(|part| {
                col(whole.name()).get_field(part.name()).alias(format!("{}_{}", whole.name(), part.name()))
            }));
        }
    }
    let both = matches.select(matches.columns().into_iter().map(col).chain(columns))?;
    condition.into_iter().try_fold(both, |both, condition| both.filter(condition))?.drop(matches.columns())
}

impl Algorithm {
    pub fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Pagerank { max_iter, tol, reset_probability, source, by_source, spread_sinks, weights, job } => {
                let params = max_iter.into_iter().fold(PageRank::new(), PageRank::max_iter);
                let params = tol.into_iter().fold(params, PageRank::tol);
                let params = reset_probability.into_iter().fold(params, PageRank::reset_probability);
                let params = weights.onto(params.spread_sinks(spread_sinks), PageRank::weight_col);
                let params = if source.is_empty() { params } else { params.sources(source) };
                job.run(
                    session,
                    |graph| if by_source { graph.pagerank_by_source(params) } else { graph.pagerank(params) },
                )
            }
            Self::ConnectedComponents(job) => job.both_ways().run(session, |graph| graph.connected_components()),
            Self::ShortestPaths { landmarks, direction, weights, job } => job.run(session, |graph| {
                graph.shortest_paths(
                    weights.onto(ShortestPaths::new(landmarks).direction(direction), ShortestPaths::weight_col),
                )
            }),
            Self::StronglyConnectedComponents(job) => job.run(session, |graph| graph.strongly_connected_components()),
            Self::Nearest { mut sources, sources_file, direction, weights, job } => {
                if let Some(path) = sources_file {
                    sources.extend(listed_ids(session, &job.input, &path)?);
                }
                job.run(session, |graph| {
                    graph.nearest(weights.onto(Sources::new(sources).direction(direction), Sources::weight_col))
                })
            }
            Self::Path { origin, target, weights, job } => {
                let sources =
                    weights.onto(Sources::new([origin.source]).direction(origin.direction), Sources::weight_col);
                job.run(session, |graph| graph.path(sources, target))
            }
            Self::Degrees { job, .. } if job.undirected => job.both_ways().run(session, |graph| graph.degrees()),
            Self::Degrees { direction, job } => job.run(session, |graph| match direction {
                EdgeDirection::In => graph.in_degrees(),
                EdgeDirection::Out => graph.out_degrees(),
                EdgeDirection::Both => graph.degrees(),
            }),
            Self::TriangleCount(job) => job.both_ways().run(session, |graph| graph.triangle_count()),
            Self::ClusteringCoefficient { directed, job } => {
                job.run(session, |graph| graph.clustering_coefficient(ClusteringCoefficient::new().directed(directed)))
            }
            Self::KCore(job) => job.both_ways().run(session, |graph| graph.k_core()),
            Self::LabelPropagation { max_iter, job } => {
                job.both_ways().run(session, |graph| graph.label_propagation(max_iter))
            }
            Self::Louvain { resolution, weights, job } => job.both_ways().run(session, |graph| {
                let params = weights.onto(Louvain::new().resolution(resolution), Louvain::weight_col);
                let communities = graph.louvain(params.clone())?;
                match graph.modularity(&communities, "community", params) {
                    Err(error) if error.kind() == ErrorKind::Undefined => terminal::note(&format!("warning: {error}")),
                    modularity => terminal::note(&format!("modularity: {}", modularity?)),
                }
                Ok(communities)
            }),
            Self::Betweenness { samples, seed, normalized, job } => {
                let params = Betweenness::new().undirected(job.undirected).normalized(normalized).seed(seed);
                job.both_ways()
                    .run(session, |graph| graph.betweenness(samples.into_iter().fold(params, Betweenness::samples)))
            }
            Self::Motif { pattern, condition, job } => {
                job.run(session, |graph| flattened(&graph.find(&pattern)?, condition.as_deref()))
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
