//! The `tindra` command.

#[cfg(feature = "cluster")]
mod cluster;
#[cfg(feature = "delta")]
mod delta;
mod describe;
mod files;
mod graph;
mod graph_files;
mod inspect;
#[cfg(not(all(feature = "cluster", feature = "delta", feature = "stream")))]
mod missing;
mod models;
mod report;
mod signals;
mod sql;
mod stages;
#[cfg(feature = "stream")]
mod stream;
mod terminal;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use clap::{Args, CommandFactory, Parser, Subcommand};
use signals::Signals;
use tindra::{Error, Result, Session};

/// Fresh pages cost more than most kernels, and this allocator reuses them.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Trains pipelines and analyses graphs, with Spark's stages and answers.
#[derive(Parser)]
#[command(name = "tindra", version)]
#[command(after_help = "Examples:\n  tindra describe penguins.csv\
    \n  tindra fit spec.toml --data penguins.csv --out species.tindra --test-share 0.2\
    \n  tindra graph pagerank --edges follows.csv")]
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
    #[command(
        after_help = "Examples:\n  tindra fit spec.toml --data train.csv --out model.tindra --test-share 0.2 --report fit.html\
    \n  tindra stages RandomForestClassifier    # what a spec can say"
    )]
    Fit(models::Fit),
    /// Apply a saved model to rows, keeping their order
    #[command(
        after_help = "Examples:\n  tindra predict model.tindra --data new.csv --select id,prediction --out scores.parquet"
    )]
    Predict(models::Predict),
    /// Score a saved model on labelled rows
    #[command(after_help = "Examples:\n  tindra evaluate model.tindra --data test.csv --report test.html\
    \n  tindra evaluate model.tindra --data test.csv --metric area_under_roc --json")]
    Evaluate(models::Evaluate),
    /// List the best items for each user of a saved ALS model
    #[command(after_help = "Examples:\n  tindra recommend als.tindra --count 5 --out top.csv")]
    Recommend(models::Recommendations),
    /// Show the stages of a saved model and what they learnt
    Inspect(inspect::Inspect),
    /// Run a graph algorithm
    #[command(subcommand)]
    #[command(
        after_help = "Examples:\n  tindra graph pagerank --edges follows.csv --out ranks.csv --report graph.html\
    \n  tindra graph sssp --edges roads.txt --source 1"
    )]
    Graph(graph::Algorithm),
    /// Run a SQL query over files and tables
    #[command(
        after_help = "Examples:\n  tindra sql \"SELECT species, avg(body_mass_g) FROM p GROUP BY 1\" --table p=penguins.csv"
    )]
    Sql(sql::Sql),
    /// Show a table's columns, with their types, nulls and a summary
    Describe(describe::Describe),
    /// List the stages that a spec can name, or the parameters of one
    Stages(stages::Stages),
    /// Print the script with which a shell completes these commands
    #[command(after_help = "Examples:\n  source <(tindra completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Score rows as they arrive, from a folder, a socket or Kafka
    #[cfg(feature = "stream")]
    #[command(after_help = "Examples:\n  tindra stream model.tindra --data inbox --out scores --checkpoint checkpoint")]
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

impl Command {
    /// Returns what `--timings` calls its computing.
    fn run(self, session: &Session) -> Result<&'static str> {
        match self {
            #[cfg(feature = "cluster")]
            Self::Cluster(_) => unreachable!("it runs without a session"),
            #[cfg(not(feature = "cluster"))]
            Self::Cluster(_) => missing::feature("cluster"),
            #[cfg(feature = "delta")]
            Self::Delta(action) => action.run(session).map(|()| "run"),
            #[cfg(not(feature = "delta"))]
            Self::Delta(_) => missing::feature("delta"),
            #[cfg(feature = "stream")]
            Self::Stream(stream) => stream.run(session).map(|()| "predict"),
            #[cfg(not(feature = "stream"))]
            Self::Stream(_) => missing::feature("stream"),
            Self::Fit(fit) => fit.run(session).map(|()| "fit"),
            Self::Predict(predict) => predict.run(session).map(|()| "predict"),
            Self::Evaluate(evaluate) => evaluate.run(session).map(|()| "predict"),
            Self::Recommend(recommend) => recommend.run(session).map(|()| "predict"),
            Self::Inspect(inspect) => inspect.run(session).map(|()| "run"),
            Self::Graph(algorithm) => algorithm.run(session).map(|()| "run"),
            Self::Sql(sql) => sql.run(session).map(|()| "run"),
            Self::Describe(describe) => describe.run(session).map(|()| "run"),
            Self::Stages(stages) => stages.run().map(|()| "run"),
            Self::Completions { shell } => {
                let mut script = vec![];
                clap_complete::generate(shell, &mut Cli::command(), "tindra", &mut script);
                terminal::print(&String::from_utf8_lossy(&script)).map(|()| "run")
            }
        }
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
    // A stream ends its batch first.
    let computing = match command {
        Command::Stream(_) => command.run(&session),
        _ => Signals::cancelling(&session, || command.run(&session)),
    }?;
    resources.timings.map_or(Ok(()), |path| write_timings(&path, &session, start, computing))
}

/// The phase `computing` gets the time that no other has.
fn write_timings(path: &Path, session: &Session, start: Instant, computing: &str) -> Result<()> {
    let timings = session.timings();
    let rest = start.elapsed().saturating_sub(timings.read + timings.build + timings.write);
    let phases = [("read", timings.read), ("build", timings.build), (computing, rest), ("write", timings.write)];
    let seconds = |(phase, time): (&str, Duration)| (phase.to_owned(), time.as_secs_f64());
    let phases: serde_json::Value =
        phases.into_iter().filter(|&(phase, time)| phase != "build" || !time.is_zero()).map(seconds).collect();
    tindra::atomic::write_file(path, |file| {
        serde_json::to_writer(file, &phases).map_err(|cause| Error::file(path, cause))
    })
}

/// Prints a refusal of the arguments, which would quote a URL whole.
fn refuse(error: &clap::Error) -> ExitCode {
    let urls = std::env::args_os().filter_map(|word| Some(format!("://{}", word.to_str()?.split_once("://")?.1)));
    let hide = |text: String, url: String| text.replace(&url, &tindra::shown(url.as_ref()));
    terminal::note(&urls.fold(error.to_string(), hide));
    ExitCode::from(2)
}

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && error.to_string().contains("://") => return refuse(&error),
        Err(error) => error.exit(),
    };
    match run(cli) {
        Ok(()) => ExitCode::SUCCESS,
        // Whatever read the output has had enough, as `head` does.
        Err(error) if error.to_string().contains("/dev/stdout") && error.to_string().contains("Broken pipe") => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            terminal::note(&format!("error: {error}"));
            ExitCode::FAILURE
        }
    }
}
