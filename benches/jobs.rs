//! Each job through the crate, on a small and a large seeded input: `cargo bench --bench jobs [FILTER]`.

use std::cell::{Cell, LazyCell};
use std::time::Duration;

use criterion::{BenchmarkId, Criterion, Throughput};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tindra::ml::{Datum, Scorer};
use tindra::prelude::*;

const ROWS: [usize; 2] = [1_000, 500_000];
const EDGES: [usize; 2] = [1_000, 8_000_000];
const FEATURES: usize = 20;

fn feature_names() -> Vec<String> {
    (0..FEATURES).map(|j| format!("x{j}")).collect()
}

fn examples(session: &Session, rows: usize) -> Result<DataFrame> {
    let mut rng = StdRng::seed_from_u64(1);
    let x: Vec<Vec<f64>> = (0..FEATURES).map(|_| (0..rows).map(|_| rng.random_range(-1.0..1.0)).collect()).collect();
    let y: Vec<f64> = (0..rows).map(|row| x[0][row] + x[1][row] * x[2][row] + rng.random_range(-0.5..0.5)).collect();
    let labels = [
        ("label".into(), column(y.iter().map(|&y| i64::from(y > 0.0)))),
        ("kind".into(), column((0..rows).map(|_| format!("kind {}", rng.random_range(0..50))))),
        ("y".into(), column(y)),
    ];
    session.from_columns(feature_names().into_iter().zip(x.into_iter().map(column)).chain(labels))
}

/// About 16 edges a vertex, with a few hubs.
fn edges(session: &Session, count: usize) -> Result<DataFrame> {
    let mut rng = StdRng::seed_from_u64(1);
    let mut ends = || column((0..count).map(|_| (rng.random::<f64>().powi(3) * (count / 16) as f64) as i64));
    let (src, dst) = (ends(), ends());
    session.from_columns([
        ("src", src),
        ("dst", dst),
        ("weight", column((0..count).map(|_| rng.random_range(1.0..100.0)))),
    ])
}

fn time<T>(criterion: &mut Criterion, name: &str, size: usize, job: impl Fn() -> Result<T>) {
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements(size as u64));
    group.bench_function(BenchmarkId::from_parameter(size), |bencher| bencher.iter(|| job().expect("the job works")));
}

fn learners(criterion: &mut Criterion, session: &Session) -> Result<()> {
    let assembled = || Pipeline::new().stage(VectorAssembler::new(feature_names(), "features"));
    let grid = ParamGrid::new().add("num_trees", [10, 20]).add("max_depth", [5, 10]);
    let search =
        CrossValidator::new(RandomForestClassifier::new(), grid, MulticlassClassificationEvaluator::accuracy());
    let pipelines = [
        ("indexer", Pipeline::new().stage(StringIndexer::new("kind", "prediction"))),
        ("scaler", assembled().stage(StandardScaler::new("features", "prediction"))),
        ("linear", assembled().stage(LinearRegression::new().label_col("y"))),
        ("tree", assembled().stage(DecisionTreeClassifier::new().max_depth(10))),
        ("forest", assembled().stage(RandomForestClassifier::new().max_depth(10))),
        ("forest_regressor", assembled().stage(RandomForestRegressor::new().label_col("y").max_depth(10))),
        ("kmeans", assembled().stage(KMeans::new().k(32))),
        ("logistic", assembled().stage(LogisticRegression::new())),
        ("boosting", assembled().stage(GBTClassifier::new())),
        ("grid_search", assembled().stage(search)),
    ];
    for rows in ROWS {
        let data = examples(session, rows)?;
        for (name, pipeline) in &pipelines {
            time(criterion, &format!("fit/{name}"), rows, || pipeline.fit(&data));
            // Fitted during the warm-up, and not at all if a filter leaves this out.
            let model = LazyCell::new(|| pipeline.fit(&data).expect("the fit works"));
            time(criterion, &format!("predict/{name}"), rows, || {
                model.transform(&data)?.select(["prediction"])?.collect()
            });
        }
    }
    Ok(())
}

/// One record at a time, each different from the last.
fn serving(criterion: &mut Criterion, session: &Session) -> Result<()> {
    let (data, folder, names) = (examples(session, 100_000)?, tempfile::tempdir()?, feature_names());
    let given = data.drop(["label", "y"])?.take(1000)?;
    let records = (0..given.num_rows()).map(|row| Datum::record(&given, row)).collect::<Result<Vec<_>>>()?;
    let indexed = Pipeline::new()
        .stage(StringIndexer::new("kind", "index"))
        .stage(VectorAssembler::new([&names[..], &["index".into()]].concat(), "raw"));
    let pipelines = [
        ("record/logistic", indexed.stage(StandardScaler::new("raw", "features")).stage(LogisticRegression::new())),
        (
            "record/forest",
            Pipeline::new()
                .stage(VectorAssembler::new(names, "features"))
                .stage(RandomForestClassifier::new().num_trees(50).max_depth(10)),
        ),
    ];
    for (name, pipeline) in pipelines {
        let (path, next) = (folder.path().join("model"), Cell::new(0));
        pipeline.fit(&data)?.save(&path)?;
        let scorer = Scorer::load(&path, &given.schema(), ["prediction", "probability"])?;
        time(criterion, name, 1, || scorer.score_record(&records[next.replace((next.get() + 1) % records.len())]));
    }
    Ok(())
}

/// Each run builds its graph anew.
fn graphs(criterion: &mut Criterion, session: &Session) -> Result<()> {
    for count in EDGES {
        let edges = edges(session, count)?;
        let graph = || Graph::from_edges(edges.clone());
        time(criterion, "graph/pagerank", count, || graph()?.pagerank(PageRank::new().max_iter(20)));
        time(criterion, "graph/components", count, || graph()?.connected_components());
        time(criterion, "graph/strong_components", count, || graph()?.strongly_connected_components());
        time(criterion, "graph/triangles", count, || graph()?.triangle_count());
        time(criterion, "graph/k_core", count, || graph()?.k_core());
        time(criterion, "graph/label_propagation", count, || graph()?.label_propagation(5));
        time(criterion, "graph/louvain", count, || graph()?.louvain(Louvain::new()));
        time(criterion, "graph/betweenness", count, || graph()?.betweenness(Betweenness::new().samples(10)));
        time(criterion, "graph/bfs", count, || graph()?.bfs(0));
        time(criterion, "graph/sssp", count, || graph()?.sssp(0));
    }
    Ok(())
}

fn files(criterion: &mut Criterion, session: &Session) -> Result<()> {
    let folder = tempfile::tempdir()?;
    for rows in ROWS {
        let data = examples(session, rows)?;
        for suffix in ["csv", "jsonl", "parquet", "arrow", "avro", "orc"] {
            let path = folder.path().join(format!("rows.{suffix}"));
            let write = || data.write().mode(SaveMode::Overwrite).save(&path);
            write()?;
            time(criterion, &format!("write/{suffix}"), rows, write);
            time(criterion, &format!("read/{suffix}"), rows, || session.read().load(&path)?.collect());
        }
    }
    Ok(())
}

/// Each step adds a column that depends on the one before.
fn planning(criterion: &mut Criterion, session: &Session) -> Result<()> {
    let start = session.from_columns([("c0", column([1.0]))])?;
    let add = |frame: DataFrame, n: usize| frame.with_column(&format!("c{}", n + 1), col(format!("c{n}")) + 1.0);
    time(criterion, "plan/with_column", 200, || (0..200).try_fold(start.clone(), add)?.collect());
    Ok(())
}

fn main() -> Result<()> {
    let quick = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1));
    let (mut criterion, session) = (quick.configure_from_args(), Session::local());
    learners(&mut criterion, &session)?;
    serving(&mut criterion, &session)?;
    graphs(&mut criterion, &session)?;
    files(&mut criterion, &session)?;
    planning(&mut criterion, &session)?;
    criterion.final_summary();
    Ok(())
}
