//! Cutting, keeping and spilling partitions.

use serde::{Deserialize, Serialize};
use tindra::prelude::*;

use crate::support::*;

fn numbers(session: &Session, count: i64) -> DataFrame {
    partitioned(session, &table([("n", column(0..count)), ("k", column((0..count).map(|n| n % 7)))]), 5)
}

fn parts(frame: &DataFrame, name: &str) -> Vec<Vec<i64>> {
    frame.select([name]).unwrap().to_dataset::<i64>().unwrap().map_partitions(|part| [part]).collect().unwrap()
}

#[test]
fn rows_are_dealt_evenly_or_by_key() {
    for limit in [0, 1 << 30] {
        let all = numbers(&Session::builder().threads(2).memory_limit(limit).build().unwrap(), 100);
        let even = parts(&all.repartition(8).unwrap(), "n");
        assert!(even.len() == 8 && even.iter().all(|part| (11..=14).contains(&part.len())), "{even:?}");
        let mut found = even.concat();
        found.sort();
        assert_eq!(found, (0..100).collect::<Vec<_>>());

        let keyed = parts(&all.repartition_by(3, ["k"]).unwrap(), "k");
        assert_eq!((keyed.len(), keyed.concat().len()), (3, 100));
        assert!((0..7).all(|key| keyed.iter().filter(|part| part.contains(&key)).count() == 1));
        let joined = parts(&all.coalesce(2).unwrap(), "n");
        assert_eq!((joined.len(), joined.concat()), (2, found));
        assert_eq!(all.coalesce(50).unwrap().num_partitions().unwrap(), 5);
        assert_fails(all.repartition(0), ["partitions"]);
        assert_fails(all.repartition_by(2, ["kk"]), ["kk"]);
    }
}

#[test]
fn unpersist_frees_and_checkpoint_cuts_the_plan() {
    let (session, folder) = (session(), Folder::new());
    let reads = |frame: &DataFrame| {
        let before = session.partitions_read();
        assert_eq!(frame.count().unwrap(), 10);
        session.partitions_read() - before
    };
    let cached = numbers(&session, 10).cache();
    assert_eq!([reads(&cached), reads(&cached)], [5, 0]);
    let plain = cached.unpersist();
    assert_eq!([reads(&plain), reads(&plain), reads(&cached)], [5, 5, 5]);

    plain.write_csv(folder.path("t.csv")).unwrap();
    let read = session.read_csv(folder.path("t.csv")).unwrap();
    let (sorted, items) = (read.sort([col("n").desc()]).unwrap(), read.to_dataset::<(i64, i64)>().unwrap().keys());
    let (saved, saved_items) = (sorted.checkpoint().unwrap(), items.checkpoint().unwrap());
    std::fs::remove_file(folder.path("t.csv")).unwrap();
    assert_eq!(values::<i64>(&saved, "n"), (0..10).rev().collect::<Vec<_>>());
    assert_eq!(saved_items.collect().unwrap(), (0..10).collect::<Vec<_>>());
    assert!(!saved.explain().unwrap().contains("Sort"));

    let (items, before) = (plain.to_dataset::<(i64, i64)>().unwrap().cache(), session.partitions_read());
    assert_eq!([items.count().unwrap(), items.count().unwrap(), items.unpersist().count().unwrap()], [10; 3]);
    assert_eq!(session.partitions_read() - before, 10);
}

#[test]
fn a_broadcast_changes_no_join() {
    let session = session();
    let (all, few) = (numbers(&session, 50), session.from_columns([("k", column([1, 3, 3, 9]))]).unwrap());
    for how in [JoinType::Inner, JoinType::Left, JoinType::Right, JoinType::Full, JoinType::Semi, JoinType::Anti] {
        let joined = |right: &DataFrame| rows(&all.join(right, ["k"], how).unwrap().cache());
        assert_eq!(joined(&few.broadcast()), joined(&few));
    }
}

#[test]
fn queries_that_outgrow_memory_give_the_same_rows() {
    let answers = |threads, limit| {
        let session = Session::builder().threads(threads).memory_limit(limit).build().unwrap();
        let keys = column((0..150_000).map(|n| format!("{:064}", n * 7919 % 100_003)));
        partitioned(&session, &table([("n", column(0..150_000)), ("key", keys)]), 9).create_view("t");
        [
            "SELECT n FROM t ORDER BY key, n",
            "SELECT sum(n) AS n FROM t GROUP BY key ORDER BY n",
            "SELECT sum(a.n * b.n % 1000) AS n FROM t a JOIN t b ON a.key = b.key",
        ]
        .map(|query| values::<i64>(&session.sql(query).unwrap(), "n"))
    };
    let expected = answers(2, 1 << 30);
    assert!(answers(2, 16 << 20) == expected && answers(1, 16 << 20) == expected);
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Plan {
    Free,
    Paid,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Customer {
    name: String,
    age: Option<u8>,
    plan: Plan,
    spend: Vec<f64>,
}

#[test]
fn structs_become_rows_and_back() {
    let session = session();
    let customers = [
        Customer { name: "a".into(), age: None, plan: Plan::Free, spend: vec![] },
        Customer { name: "b".into(), age: Some(40), plan: Plan::Paid, spend: vec![1.5] },
    ];
    let frame = session.from_structs(&customers).unwrap();
    assert_eq!(frame.filter("plan = 'Paid'").unwrap().to_structs::<Customer>().unwrap(), customers[1..]);
    let through =
        frame.to_struct_dataset::<Customer>().to_struct_frame().unwrap().with_column("extra", lit(1)).unwrap();
    assert_eq!(through.to_structs::<Customer>().unwrap(), customers);
    assert_eq!(session.from_structs::<Customer>(&[]).unwrap().columns(), frame.columns());
    assert_fails(frame.drop(["name"]).unwrap().to_structs::<Customer>(), ["name"]);
    assert_fails(frame.with_column("age", lit(300)).unwrap().to_structs::<Customer>(), ["age"]);
    assert_fails(frame.with_column("age", lit(1.5)).unwrap().to_structs::<Customer>(), ["age"]);
}
