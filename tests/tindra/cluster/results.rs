//! A cluster gives what one machine gives.

use std::process::Command;

use serde::{Deserialize, Serialize};
use tindra::prelude::*;

use super::{forest, kmeans, pagerank, sample};
use crate::cluster::farm::Farm;
use crate::processes::*;
use crate::support::*;

fn run_suites(filters: &[&str]) {
    let farm = Farm::new(2);
    let run = Command::new(std::env::current_exe().unwrap()).args(filters).env(CLUSTER, farm.url()).output().unwrap();
    let text = String::from_utf8_lossy(&run.stdout);
    assert!(run.status.success() && !text.contains("running 0 tests"), "{text}");
    assert!(farm.loads(|load| load.tasks).iter().all(|&tasks| tasks > 10), "{:?}", farm.status());
}

#[test]
fn every_stage_keeps_its_contract() {
    run_suites(&["contract::"]);
}

#[test]
fn sparks_answers_are_given() {
    run_suites(&["conformance::", "sql::windows"]);
}

#[track_caller]
fn assert_same(farm: &Farm, jobs: impl Fn(&DataFrame) -> Result<Vec<DataFrame>>) {
    let [here, there] = [session(), farm.session()].map(|session| jobs(&sample(&session)).unwrap());
    here.iter()
        .zip(&there)
        .enumerate()
        .for_each(|(nth, (here, there))| assert!(rows(here) == rows(there), "job {nth} differs"));
}

#[test]
fn graph_algorithms_give_the_same_bits() {
    assert_same(&Farm::new(2), |edges| {
        let (graph, folder) = (Graph::from_edges(edges.clone())?, Folder::new());
        let texts = Graph::from_edges(edges.select_expr(["concat('v', src) AS src", "concat('v', dst) AS dst"])?)?;
        texts.save(folder.path("graph"))?;
        let communities = graph.louvain(Louvain::new().weight_col("weight"))?;
        let modularity = graph.modularity(&communities, "community", Louvain::new())?;
        Ok(vec![
            graph.pagerank(PageRank::new().max_iter(3).weight_col("weight"))?,
            graph.sssp(0)?,
            graph.nearest(Sources::new([1, 2]))?,
            graph.nearest(Sources::new([1, 2]).weight_col("weight"))?,
            graph.connected_components()?,
            graph.strongly_connected_components()?,
            graph.triangle_count()?,
            graph.clustering_coefficient(ClusteringCoefficient::new().directed(true))?,
            graph.k_core()?,
            graph.betweenness(Betweenness::new())?,
            graph.label_propagation(3)?,
            graph.collect_neighbors(EdgeDirection::Both)?,
            graph.partition_by(PartitionStrategy::Hash, 3)?.partition_balance()?,
            graph.louvain(Louvain::new())?,
            communities.with_column("modularity", lit(modularity))?,
            texts.bfs("v0")?,
            Graph::load(edges.session(), folder.path("graph"))?.edges()?.checkpoint()?,
            Graph::rmat(edges.session(), 8, 1000, 1)?.degrees()?,
        ])
    });
}

#[test]
fn queries_over_many_partitions_give_the_same_rows() {
    assert_same(&Farm::new(2), |frame| {
        frame.select(["src", "dst", "a"])?.create_view("e");
        frame.session().range(200)?.repartition(3)?.create_view("v");
        frame.session().range(50)?.broadcast().create_view("few");
        let joins = ["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN", "LEFT SEMI JOIN", "LEFT ANTI JOIN"];
        let conditions = ["id = src + 150", "id > src + 190"];
        let joins = joins
            .iter()
            .flat_map(|join| conditions.map(|on| format!("SELECT id, count(*) FROM v {join} e ON {on} GROUP BY id")));
        let others = [
            "SELECT src, sum(dst), count(DISTINCT dst), max(a) FROM e GROUP BY src",
            "SELECT a, id FROM few JOIN e ON id = dst ORDER BY a",
            "SELECT a, rank() OVER (PARTITION BY src % 7 ORDER BY a) FROM e",
            "SELECT a, lag(a) OVER (PARTITION BY src ORDER BY a), sum(dst) OVER (ORDER BY a) FROM e",
            "SELECT a FROM e WHERE src > (SELECT avg(id) FROM v) AND dst NOT IN (SELECT id FROM few)",
            "SELECT a FROM e WHERE EXISTS (SELECT 1 FROM few WHERE id = dst)",
            "SELECT src FROM e UNION SELECT id FROM v EXCEPT SELECT id FROM few",
            "SELECT id, count(*) FROM few CROSS JOIN e GROUP BY id",
            "SELECT a, dayofweek(date_add('2024-01-01', src)), round(a, 2), substring(CAST(dst AS STRING), -1) FROM e",
            "SELECT * FROM e LIMIT 1000",
            "SELECT * FROM e ORDER BY a DESC LIMIT 7",
        ];
        joins.chain(others.map(String::from)).map(|query| Ok(frame.session().sql(&query)?.cache())).collect()
    });
}

#[test]
fn partitions_are_cut_and_fits_follow_a_join_as_on_one_machine() {
    assert_same(&Farm::new(2), |frame| {
        let joined =
            frame.join(&frame.session().range(250)?.select([col("id").alias("src")])?, ["src"], JoinType::Inner)?;
        let [train, _] = frame.random_split([0.5, 0.5], 1)?;
        let folds = CrossValidator::new(
            LinearRegression::new(),
            ParamGrid::new().add("reg_param", [0.0, 0.1]),
            RegressionEvaluator::rmse(),
        );
        let tuned = assembling(["a", "b"]).stage(folds.stratify_col("label")).fit(frame)?.transform(frame)?;
        let als = ALS::new().user_col("src").item_col("dst").rating_col("a").max_iter(1).fit(frame)?;
        Ok(vec![
            kmeans(&joined)?.cache(),
            forest(&train)?,
            tuned.vector_to_columns("features", ["x", "y"])?,
            als.recommend_for_all_users(frame.session(), 2)?,
            frame.repartition_by(5, ["src"])?.coalesce(2)?.with_row_index("row")?,
            frame.union(frame)?.sample(0.1, 3)?.checkpoint()?,
        ])
    });
}

#[test]
fn executors_with_no_memory_give_the_same_bits() {
    let mut farm = Farm::new(0);
    (0..2).for_each(|_| farm.add("--memory-limit 0"));
    assert_same(&farm, |frame| [kmeans, forest, pagerank].iter().map(|job| job(frame)).collect());
}

#[test]
fn both_executors_read_their_files_once_and_free_them_afterwards() {
    let (farm, folder) = (Farm::new(2), Folder::new());
    let (session, at_rest) = (farm.session(), farm.file_count());
    sample(&session).write().format(Format::Parquet).save(folder.path("rows/")).unwrap();

    let files = session.read_parquet(folder.path("rows")).unwrap();
    let fit =
        |frame: &DataFrame| assembling(["a", "b"]).stage(KMeans::new().k(9).max_iter(8)).fit(frame).unwrap().describe();
    let expected = fit(&crate::support::session().read_parquet(folder.path("rows")).unwrap());

    assert_eq!(fit(&files), expected);
    let cached = files.cache();
    assert_eq!(cached.count().unwrap(), 4000);
    std::fs::remove_dir_all(folder.path("rows")).unwrap();
    assert_eq!(fit(&cached), expected);
    eventually("the cache is held", || farm.loads(|load| load.held as u64).iter().all(|&held| held > 0));
    // Seven files, once for the fit of many passes and once for the cache.
    eventually("the files were read", || farm.loads(|load| load.partitions_read) == [2 * 4, 2 * 3]);
    assert_fails(files.count(), ["rows/part-", "No such file"]);
    assert_eq!(session.partitions_read(), 0);

    drop((cached, files));
    eventually("the memory is free", || farm.loads(|load| load.held as u64) == [0, 0]);
    eventually("the disk is free", || farm.file_count() == at_rest);
}

#[test]
fn a_programs_own_functions_run_on_its_own_executors_and_no_others() {
    let mut farm = Farm::new(1);
    let url = farm.url().to_owned();
    let drive = || output(&mut program("examples/cluster", &format!("driver {url}")));
    assert_fails(drive(), ["cluster::CountWords is not registered in the executor", "register!"]);
    farm.executors =
        Vec::from_iter((0..2).map(|_| Process::serve(&mut program("examples/cluster", &format!("executor {url}")))));
    eventually("the first executor has left", || farm.status().executors.len() == 2);
    assert_eq!(drive().unwrap(), "commonest: [(\"over\", 3), (\"the\", 2)]\nlargest upstream: [1, 5, 5, 3, 5, 9]\n");
}

#[test]
fn frames_of_two_sessions_are_not_combined() {
    let farm = Farm::new(1);
    let [here, there, other] = [session(), farm.session(), farm.session()].map(|session| session.range(3).unwrap());
    for (left, right) in [(&here, &there), (&there, &here), (&there, &other)] {
        assert_fails(left.union(right).and_then(|both| both.collect()), ["two sessions"]);
        assert_fails(left.join(right, ["id"], JoinType::Inner).and_then(|both| both.collect()), ["two sessions"]);
    }
}

#[derive(Serialize, Deserialize)]
struct Unregistered;

impl DatasetFunction for Unregistered {
    type Input = i64;
    type Output = i64;

    fn apply(&self, items: Dataset<i64>) -> Result<Dataset<i64>> {
        Ok(items)
    }
}

#[test]
fn what_cannot_travel_is_refused_by_name_before_any_task() {
    fn double(value: i64) -> i64 {
        2 * value
    }
    let farm = Farm::new(1);
    let frame = farm.session().range(10).unwrap();
    let ids = frame.to_dataset::<i64>().unwrap();
    assert_fails(ids.map(double).filter(|_| true).count(), ["::double, given to map,", "DatasetFunction"]);
    assert_fails(ids.reduce(|a, b| a + b), ["{{closure}}, given to reduce,"]);
    assert_fails(
        ids.transform(Unregistered).and_then(|ids| ids.count()),
        ["Unregistered is not registered in this program"],
    );
    let with_closure = frame.with_column("twice", udf("id", double)).unwrap();
    assert_fails(with_closure.collect(), ["udf(id) is a closure"]);
    assert_fails(with_closure.sort(["twice"]).and_then(|frame| frame.collect()), ["udf(id) is a closure"]);
    assert_fails(
        frame.sql("t", "SELECT (SELECT id FROM t) FROM t").and_then(|frame| frame.collect()),
        ["more than one row"],
    );
    assert_eq!(ids.collect().unwrap(), Vec::from_iter(0..10));
}
