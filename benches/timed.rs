//! One job through the crate, once, for the scripts in `benches/peers`: `timed JOB PATH...` prints its seconds and
//! the number of rows in its result. With `--in-memory` a query's tables are read first, and with `--bare` the job is
//! SQL that DataFusion alone runs on those same batches. `timed --pipeline PATH GIVEN SPEC [EVALUATOR]` times a
//! pipeline on the output of another, and prints its score. `timed --passes URL N` times empty passes on a cluster,
//! and `timed --database URL N` a read over N connections.

use std::sync::Arc;
use std::time::Instant;

use datafusion::datasource::MemTable;
use datafusion::prelude::SessionContext;
use tindra::arrow::array::RecordBatch;
use tindra::ml::registry;
use tindra::prelude::*;
use tindra::serde_json::{self, Value};

type Outcome<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Polars and DataFusion's Python package bring such an allocator too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn query(job: &str, table: impl Fn(usize) -> Result<DataFrame>) -> Result<DataFrame> {
    match job {
        "read" => table(0),
        "pagerank" | "pregel" => rank(Graph::from_edges(table(0)?)?, job == "pregel"),
        "filter" => table(0)?.filter(col("price").gt(90.0) & col("city").eq("city 7"))?.select(["id", "price"]),
        "few-groups" => table(0)?.group_by(["city"]).agg([avg("price"), sum("quantity"), count_rows()]),
        "many-groups" => table(0)?.group_by(["customer"]).agg([sum("price"), max("quantity")]),
        "join" => table(0)?.join(&table(1)?, ["customer"], JoinType::Inner)?.group_by(["segment"]).agg([sum("price")]),
        "sort" => table(0)?.select(["id", "price"])?.sort(["price"]),
        "top" => table(0)?.sort([col("price").desc()])?.limit(100),
        "window" => {
            let by_customer = Window::new().partition_by(["customer"]).order_by(["id"]);
            table(0)?.select([col("id"), sum("price").over(&by_customer)])
        }
        _ => Err(Error::parameter(format!("there is no job {job:?}"))),
    }
}

fn word_count(session: &Session, path: &str) -> Result<usize> {
    let lines = session.text_file(path)?;
    let words = lines.flat_map(|line| line.split(' ').map(|word| (word.to_owned(), 1u64)).collect::<Vec<_>>());
    Ok(words.reduce_by_key(|a, b| a + b).collect()?.len())
}

/// PageRank as a user would write it. A vertex has what it sends along each edge, and its number of edges out.
#[derive(serde::Serialize, serde::Deserialize)]
struct Ranks;

impl Messages for Ranks {
    type Vertex = (f64, f64);
    type Edge = ();
    type Message = f64;

    fn send(&self, triplet: Triplet<(f64, f64), ()>) -> Option<f64> {
        Some(triplet.sender.0)
    }

    fn merge(&self, a: f64, b: f64) -> f64 {
        a + b
    }
}

impl Program for Ranks {
    fn update(&self, (share, degree): &mut (f64, f64), received: Option<f64>, _: &mut Aggregates) -> bool {
        *share = (0.15 + 0.85 * received.unwrap_or(0.0)) / *degree;
        true
    }
}

fn rank(graph: Graph, is_own: bool) -> Result<DataFrame> {
    if !is_own {
        return graph.pagerank(PageRank::new().max_iter(20));
    }
    let start = graph
        .out_degrees()?
        .values::<f64>("out_degree")?
        .into_iter()
        .map(|degree| (1.0 / degree.max(1.0), degree.max(1.0)));
    let ranked = graph.pregel(Ranks, start.collect(), Pregel::new().max_iter(20))?;
    graph.vertices_with("pagerank", column(ranked.into_iter().map(|(share, degree)| share * degree)))
}

/// The tables `t0`, `t1` and so on, a partition for each thread.
fn bare_context(tables: &[DataFrame], threads: usize) -> Outcome<SessionContext> {
    let context = SessionContext::new();
    for (nth, table) in tables.iter().enumerate() {
        let batches = table.collect()?;
        let partitions = batches.chunks(batches.len().div_ceil(threads)).map(<[_]>::to_vec).collect();
        context.register_table(format!("t{nth}"), Arc::new(MemTable::try_new(table.schema(), partitions)?))?;
    }
    Ok(context)
}

/// Prints the time that some work takes, and the rows that it gives.
fn report<T>(work: impl FnOnce() -> Outcome<T>, rows: impl Fn(&T) -> usize) -> Outcome<()> {
    let (start, result) = (Instant::now(), work()?);
    println!("{} {}", start.elapsed().as_secs_f64(), rows(&result));
    Ok(())
}

/// Prints the median time of as many fits and transforms as start within a second, and any score.
fn pipeline(table: &DataFrame, given: &str, spec: &str, evaluator: Option<&&str>) -> Outcome<()> {
    let prepared = Pipeline::from_spec(given)?.fit(table)?.transform(table)?;
    let (rows, pipeline) =
        (table.session().from_batches(prepared.schema(), prepared.collect()?)?, Pipeline::from_spec(spec)?);
    let mut times = vec![];
    let output = loop {
        let (start, output) = (Instant::now(), pipeline.fit(&rows)?.transform(&rows)?);
        let predictions = output.select(["prediction"])?.collect()?;
        times.push(start.elapsed().as_secs_f64());
        drop(predictions);
        if times.iter().sum::<f64>() >= 1.0 {
            break output;
        }
    };
    times.sort_by(f64::total_cmp);
    let score = evaluator.map(|spec| -> Outcome<f64> {
        let spec: Value = serde_json::from_str(spec)?;
        let params = spec["params"].as_object().cloned().unwrap_or_default();
        Ok(registry::evaluator(spec["type"].as_str().unwrap_or_default(), &params)?.evaluate(&output)?)
    });
    println!("{} {}", times[(times.len() - 1) / 2].midpoint(times[times.len() / 2]), score.transpose()?.unwrap_or(0.0));
    Ok(())
}

/// Prints the median and the longest time of passes over two partitions of one row.
#[cfg(feature = "cluster")]
fn empty_passes(url: &str, count: usize) -> Outcome<()> {
    let rows = Session::connect(url)?.range(2)?.repartition(2)?.cache().filter(col("id").gt(-1))?;
    let pass = |_| Ok((Instant::now(), rows.count()?).0.elapsed().as_secs_f64());
    let mut times = (0..count).map(pass).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    println!("{} {}", times[count / 2], times[count - 1]);
    Ok(())
}

fn main() -> Outcome<()> {
    let (arguments, session): (Vec<String>, _) = (std::env::args().skip(1).collect(), Session::local());
    let rows = |batches: &Vec<RecordBatch>| batches.iter().map(RecordBatch::num_rows).sum();
    let in_memory = |paths: &[&str]| -> Result<Vec<DataFrame>> {
        paths
            .iter()
            .map(|path| {
                session.read().load(path).and_then(|table| session.from_batches(table.schema(), table.collect()?))
            })
            .collect()
    };
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["word-count", path] => report(|| Ok(word_count(&session, path)?), |&words| words),
        #[cfg(feature = "cluster")]
        ["--passes", url, count] => empty_passes(url, count.parse()?),
        ["--pipeline", path, given, spec, ref evaluator @ ..] => {
            pipeline(&in_memory(&[path])?[0], given, spec, evaluator.first())
        }
        ["--database", url, parts] => {
            let options = match parts.parse::<usize>()? {
                1 => ReadOptions::default(),
                parts => ReadOptions::default().partition_column("id").num_partitions(parts),
            };
            report(|| Ok(session.read().options(options).load(url)?.collect()?), rows)
        }
        ["--bare", sql, ref paths @ ..] => {
            let (context, runtime) =
                (bare_context(&in_memory(paths)?, session.threads())?, tokio::runtime::Runtime::new()?);
            report(|| Ok(runtime.block_on(async { context.sql(sql).await?.collect().await })?), rows)
        }
        ["--in-memory", job, ref paths @ ..] => {
            let tables = in_memory(paths)?;
            report(|| Ok(query(job, |nth| Ok(tables[nth].clone()))?.collect()?), rows)
        }
        [job, ref paths @ ..] if !paths.is_empty() && !arguments.contains(&"--bench".into()) => {
            report(|| Ok(query(job, |nth| session.read().load(paths[nth]))?.collect()?), rows)
        }
        _ => {
            eprintln!("skipped: the scripts in benches/peers run this benchmark");
            Ok(())
        }
    }
}
