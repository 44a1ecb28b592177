//! The `tindra` command.

#[cfg(feature = "cluster")]
mod cluster;
#[cfg(feature = "delta")]
mod delta;
mod files;
mod graph;
mod inspect;
#[cfg(not(all(feature = "cluster", feature = "delta", feature = "stream")))]
mod missing;
mod models;
#[cfg(feature = "stream")]
mod signals;
#[cfg(feature = "stream")]
mod stream;
mod terminal;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use clap::{Args, Parser, Subcommand};
use files::{Input, Output, name_and_value};
use tindra::{Error, Result, Session};

/// Fresh pages cost more than most kernels, and this allocator reuses them.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Trains pipelines and analyses graphs, with Spark's stages and answers.
#[derive(Parser)]
#[command(name = "tindra", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten, next_help_heading = "Resources")]
    resources: Resources,
}

#[derive(Args)]
struct Resources {
    /// The number of threads [default: the number of cores]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<usize>,
    /// The memory for queries and cached data, such as 512MB [default: three quarters of the machine's]
    #[arg(long, global = true, value_name = "SIZE")]
    memory_limit: Option<ByteSize>,
    /// Write the wall seconds of each phase to this file, as JSON
    #[arg(long, global = true, value_name = "FILE")]
    timings: Option<PathBuf>,
    /// Run on the cluster whose scheduler is at this URL, such as http://127.0.0.1:50050
    #[arg(long, global = true, value_name = "URL")]
    cluster: Option<String>,
    /// The cluster's credentials [default: the variable TINDRA_CREDENTIALS]
    #[arg(long, global = true, value_name = "FOLDER")]
    credentials: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Fit the pipeline of a spec file and save the model
    Fit(models::Fit),
    /// Apply a saved model to rows, keeping their order
    Predict(models::Predict),
    /// Score a saved model on labelled rows
    Evaluate(models::Evaluate),
    /// List the best items for each user of a saved ALS model
    Recommend(models::Recommendations),
    /// Show the stages of a saved model and what they learnt
    Inspect(inspect::Inspect),
    /// Run a graph algorithm
    #[command(subcommand)]
    Graph(graph::Algorithm),
    /// Run a SQL query over files and tables
    Sql(Sql),
    /// Score rows as they arrive, from a folder, a socket or Kafka
    #[cfg(feature = "stream")]
    Stream(stream::Stream),
    /// Needs the feature stream
    #[cfg(not(feature = "stream"))]
    Stream(missing::Missing),
    /// Show a Delta table's history, or change its rows
    #[cfg(feature = "delta")]
    #[command(subcommand)]
    Delta(delta::Action),
    /// Needs the feature delta
    #[cfg(not(feature = "delta"))]
    Delta(missing::Missing),
    /// Start a cluster's processes, or see how they are doing
    #[cfg(feature = "cluster")]
    #[command(subcommand)]
    Cluster(cluster::Action),
    /// Needs the feature cluster
    #[cfg(not(feature = "cluster"))]
    Cluster(missing::Missing),
}

#[derive(Args)]
struct Sql {
    /// The query
    query: String,
    /// A file, folder, pattern or database's URL, and the name that the query calls it by
    #[arg(long, value_name = "NAME=PATH", value_parser = name_and_value)]
    table: Vec<(String, String)>,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    output: Output,
}

impl Sql {
    fn run(self, session: &Session) -> Result<()> {
        self.output.check()?;
        for (name, path) in &self.table {
            self.input.read(session, path.as_ref())?.create_view(name);
        }
        self.output.write(&session.sql(&self.query)?)
    }
}

fn run(Cli { command, resources }: Cli) -> Result<()> {
    let start = Instant::now();
    tindra::ml::registry::register_estimator::<tindra::GraphFeatures>();
    let mut builder = terminal::attach(Session::builder());
    if let Some(threads) = resources.threads {
        builder = builder.threads(threads);
    }
    if let Some(limit) = resources.memory_limit {
        builder = builder.memory_limit(limit.as_u64().try_into().unwrap_or(usize::MAX));
    }
    #[cfg(feature = "cluster")]
    if let Command::Cluster(action) = command {
        return action.run(builder, &resources);
    }
    let session = match (&resources.cluster, &resources.credentials) {
        #[cfg(feature = "cluster")]
        (Some(_), _) => cluster::connect(builder, &resources)?,
        #[cfg(not(feature = "cluster"))]
        (Some(_), _) => return missing::feature("cluster"),
        (None, Some(_)) => return Err(Error::parameter("--credentials is for a cluster; pass --cluster too")),
        (None, None) => builder.build()?,
    };
    let computing = match command {
        #[cfg(feature = "cluster")]
        Command::Cluster(_) => unreachable!("it has run"),
        #[cfg(not(feature = "cluster"))]
        Command::Cluster(_) => missing::feature("cluster"),
        #[cfg(feature = "delta")]
        Command::Delta(action) => action.run(&session).map(|()| "run"),
        #[cfg(not(feature = "delta"))]
        Command::Delta(_) => missing::feature("delta"),
        #[cfg(feature = "stream")]
        Command::Stream(stream) => stream.run(&session).map(|()| "predict"),
        #[cfg(not(feature = "stream"))]
        Command::Stream(_) => missing::feature("stream"),
        Command::Fit(fit) => fit.run(&session).map(|()| "fit"),
        Command::Predict(predict) => predict.run(&session).map(|()| "predict"),
        Command::Evaluate(evaluate) => evaluate.run(&session).map(|()| "predict"),
        Command::Recommend(recommend) => recommend.run(&session).map(|()| "predict"),
        Command::Inspect(inspect) => inspect.run(&session).map(|()| "run"),
        Command::Graph(algorithm) => algorithm.run(&session).map(|()| "run"),
        Command::Sql(sql) => sql.run(&session).map(|()| "run"),
    }?;
    let Some(path) = resources.timings else { return Ok(()) };
    let timings = session.timings();
    let rest = start.elapsed().saturating_sub(timings.read + timings.build + timings.write);
    let phases = [("read", timings.read), ("build", timings.build), (computing, rest), ("write", timings.write)];
    let seconds = |(phase, time): (&str, Duration)| (phase.to_owned(), time.as_secs_f64());
    let phases: serde_json::Value =
        phases.into_iter().filter(|&(phase, time)| phase != "build" || !time.is_zero()).map(seconds).collect();
    tindra::atomic::write_file(&path, |file| {
        serde_json::to_writer(file, &phases).map_err(|cause| Error::file(&path, cause))
    })
}

fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::note(&format!("error: {error}"));
            ExitCode::FAILURE
        }
    }
}
