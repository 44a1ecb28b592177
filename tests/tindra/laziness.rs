//! When data is read, and how often.

use std::sync::{Arc, Mutex};

use tindra::prelude::*;

use crate::support::*;

fn numbers(session: &Session) -> DataFrame {
    partitioned(session, &table([("x", column(uniform(1, 100))), ("k", column((0..100).map(|row| row % 3)))]), 4)
}

#[test]
fn nothing_is_read_before_an_action() {
    let (session, folder) = (session(), Folder::new());
    let model = assembling(["x"]).stage(KMeans::new()).fit(&numbers(&session)).unwrap();
    numbers(&session).write_parquet(folder.path("t.parquet")).unwrap();
    let (before, source) = (session.partitions_read(), session.read_parquet(folder.path("t.parquet")).unwrap());
    // With the file gone, any read would fail.
    std::fs::remove_file(folder.path("t.parquet")).unwrap();

    let counts = source.group_by(["k"]).count().unwrap();
    let joined = source
        .filter(col("x").gt(0))
        .unwrap()
        .join(&counts, ["k"], JoinType::Inner)
        .unwrap()
        .sort(["x"])
        .unwrap()
        .cache();
    let [train, _] = joined.drop_nulls().unwrap().random_split([0.5, 0.5], 1).unwrap();
    model.transform(&train).unwrap().create_view("scored");
    let query = session.sql("SELECT prediction FROM scored").unwrap();
    assert!(query.explain().unwrap().contains("t.parquet"));
    let graph = Graph::from_edges(source.select([col("k").alias("src"), col("k").alias("dst")]).unwrap()).unwrap();

    assert_eq!(session.partitions_read(), before);
    assert_fails(query.count(), ["t.parquet"]);
    assert_fails(graph.num_vertices(), ["t.parquet"]);
}

#[test]
fn a_cached_source_is_read_once() {
    for (limit, level, reads) in [
        (1 << 30, StorageLevel::MemoryAndDisk, 4),
        (0, StorageLevel::MemoryAndDisk, 4),
        (1 << 30, StorageLevel::DiskOnly, 4),
        (0, StorageLevel::MemoryOnly, 3 * 3 + 1),
    ] {
        let session = Session::builder().memory_limit(limit).build().unwrap();
        let cached = numbers(&session).persist(level);
        assert_eq!(session.partitions_read(), 0);
        (0..3).for_each(|_| assert_eq!(values::<f64>(&cached, "x"), uniform(1, 100)));
        assert_eq!(session.partitions_read(), reads, "{level:?} in {limit} bytes");
    }
}

#[test]
fn a_search_and_a_self_join_read_a_cached_source_once() {
    let session = session();
    let cached = numbers(&session).cache();
    assert_eq!(cached.join(&cached, ["x"], JoinType::Inner).unwrap().count().unwrap(), 100);
    let forest = assembling(["x"]).stage(RandomForestClassifier::new().label_col("k"));
    let evaluator = MulticlassClassificationEvaluator::accuracy().label_col("k");
    CrossValidator::new(forest, ParamGrid::new().add("max_depth", [1, 2]), evaluator).fit(&cached).unwrap();
    assert_eq!(session.partitions_read(), 4);
}

#[test]
fn a_cache_fills_only_the_partitions_that_are_asked_for() {
    let session = session();
    assert_eq!(values::<i64>(&numbers(&session).cache().limit(2).unwrap(), "k"), [0, 1]);
    assert_eq!(session.partitions_read(), 2, "the first partition is empty");
}

#[test]
fn graph_algorithms_share_one_read() {
    let session = session();
    let graph = Graph::from_edges(partitioned(&session, &table([("src", column([1, 2])), ("dst", column([2, 3]))]), 3))
        .unwrap();
    graph.connected_components().and(graph.pagerank(PageRank::new())).and(graph.bfs(1)).unwrap();
    assert_eq!(session.partitions_read(), 3);
}

#[test]
fn an_unused_output_is_not_computed() {
    let model = StringIndexer::new("kind", "index").fit(&frame([("kind", texts(["a"]))])).unwrap();
    let unseen = model.transform(&frame([("kind", texts(["b"]))])).unwrap();
    assert_eq!(values::<String>(&unseen, "kind"), ["b"]);
    assert_fails(unseen.collect(), ["StringIndexer", "\"b\""]);
}

#[test]
fn every_job_that_reports_progress_finishes() {
    let events = Arc::new(Mutex::new(vec![]));
    let log = events.clone();
    let session = Session::builder().on_progress(move |event| log.lock().unwrap().push(event)).build().unwrap();
    assembling(["x"]).stage(RandomForestClassifier::new().label_col("k").num_trees(7)).fit(&numbers(&session)).unwrap();
    let events = events.lock().unwrap();
    assert!(events.iter().all(|event| events.iter().any(|last| last.id == event.id && last.finished)));
    assert!(
        events.iter().any(|event| event.finished && (event.label, event.done, event.total) == ("growing trees", 7, 7))
    );
}

#[test]
fn actions_work_inside_the_users_runtime() {
    for mut runtime in [tokio::runtime::Builder::new_current_thread(), tokio::runtime::Builder::new_multi_thread()] {
        let groups = runtime.build().unwrap().block_on(async {
            let count = || numbers(&session()).cache().group_by(["k"]).count().unwrap().cache().count().unwrap();
            (count(), tokio::spawn(async move { count() }).await.unwrap())
        });
        assert_eq!(groups, (3, 3));
    }
}
