//! Each Dataset operation beside plain iterators.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use proptest::prelude::*;
use tindra::prelude::*;

use super::seeded;
use crate::support::*;

fn pairs() -> impl Strategy<Value = Vec<(u8, i64)>> {
    prop::collection::vec((0..12u8, -50..50i64), 0..150)
}

/// With room in memory or with none, so that every shuffle spills.
fn sessions() -> impl Strategy<Value = Session> {
    (1..4usize, prop_oneof![Just(0), Just(1 << 30)])
        .prop_map(|(threads, limit)| Session::builder().threads(threads).memory_limit(limit).build().unwrap())
}

fn sorted<T: Ord + Send + 'static>(dataset: &Dataset<T>) -> Vec<T> {
    let mut items = dataset.collect().unwrap();
    items.sort();
    items
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn narrow_steps_and_actions_match_iterators(session in sessions(), pairs in pairs(), count in 1..9usize) {
        let factor = session.broadcast(3);
        let dataset = session.parallelize(pairs.clone()).map_values(move |value| value * *factor).filter(|(key, _)| key % 3 > 0);
        let dataset = dataset.flat_map(|(key, value)| vec![value; usize::from(key % 4)]).map_partitions(|items| items.into_iter().map(|item| item + 1));
        let plain: Vec<i64> = pairs.iter().filter(|(key, _)| key % 3 > 0).flat_map(|&(key, value)| vec![value * 3 + 1; usize::from(key % 4)]).collect();

        prop_assert_eq!(&dataset.coalesce(count).unwrap().cache().collect().unwrap(), &plain);
        prop_assert!(dataset.coalesce(count).unwrap().num_partitions().unwrap() <= count);
        prop_assert_eq!(dataset.union(&dataset).collect().unwrap(), [&plain[..], &plain[..]].concat());
        prop_assert_eq!((dataset.count().unwrap(), dataset.first().unwrap()), (plain.len(), plain.first().copied()));
        prop_assert_eq!(dataset.take(count).unwrap(), &plain[..count.min(plain.len())]);
        prop_assert_eq!(dataset.reduce(i64::max).unwrap(), plain.iter().copied().max());
        let texts = dataset.map(|item| item.to_string());
        prop_assert_eq!(texts.fold(">".into(), |a, b| a + &b).unwrap(), plain.iter().fold(">".to_owned(), |a, b| a + &b.to_string()));

        let dealt = dataset.repartition(count).unwrap();
        prop_assert_eq!((sorted(&dealt), dealt.num_partitions().unwrap()), (sorted(&dataset), count));
        prop_assert_eq!(sorted(&dataset.distinct()), Vec::from_iter(BTreeSet::from_iter(plain.clone())));
        let sampled = session.from_columns([("x", column(plain))]).unwrap().sample(0.4, 7).unwrap();
        prop_assert_eq!(dataset.sample(0.4, 7).unwrap().collect().unwrap(), values::<i64>(&sampled, "x"));
    }

    #[test]
    fn steps_by_key_match_maps(session in sessions(), mut pairs in pairs()) {
        let (dataset, mut groups) = (session.parallelize(pairs.clone()), BTreeMap::<u8, Vec<i64>>::new());
        pairs.iter().for_each(|&(key, value)| groups.entry(key).or_default().push(value));
        prop_assert_eq!(sorted(&dataset.group_by_key()), Vec::from_iter(groups.clone()));
        prop_assert_eq!(sorted(&dataset.map_values(|value| vec![value]).reduce_by_key(|a, b| [a, b].concat())), Vec::from_iter(groups));

        pairs.sort_by_key(|pair| pair.0);
        prop_assert_eq!(&dataset.sort_by_key(true).collect().unwrap(), &pairs);
        pairs.sort_by_key(|pair| std::cmp::Reverse(pair.0));
        let descending = dataset.sort_by_key(false);
        prop_assert_eq!((descending.keys().collect().unwrap(), descending.values().collect().unwrap()), pairs.into_iter().unzip());
    }

    #[test]
    fn joins_match_nested_loops(session in sessions(), left in pairs(), right in pairs()) {
        let right: Vec<(u8, i64)> = right.into_iter().take(20).map(|(key, value)| (key + 3, value)).collect();
        let matched = left.iter().flat_map(|a| right.iter().filter(|b| a.0 == b.0).map(|b| (a.0, (Some(a.1), Some(b.1)))));
        let lone_left = left.iter().filter(|a| right.iter().all(|b| a.0 != b.0)).map(|a| (a.0, (Some(a.1), None)));
        let lone_right = right.iter().filter(|b| left.iter().all(|a| a.0 != b.0)).map(|b| (b.0, (None, Some(b.1))));
        let mut full: Vec<_> = matched.chain(lone_left).chain(lone_right).collect();
        full.sort();
        let (left, right) = (session.parallelize(left), session.parallelize(right));
        prop_assert_eq!(sorted(&left.join(&right)), Vec::from_iter(full.iter().filter_map(|&(key, (a, b))| Some((key, (a?, b?))))));
        prop_assert_eq!(sorted(&left.left_outer_join(&right)), Vec::from_iter(full.iter().filter_map(|&(key, (a, b))| Some((key, (a?, b))))));
        prop_assert_eq!(sorted(&left.right_outer_join(&right)), Vec::from_iter(full.iter().filter_map(|&(key, (a, b))| Some((key, (a, b?))))));
        prop_assert_eq!(sorted(&left.full_outer_join(&right)), full);
    }
}

#[test]
fn closures_run_only_for_an_action_and_once_if_cached() {
    for (level, limit, runs) in
        [(StorageLevel::MemoryAndDisk, 0, 1), (StorageLevel::DiskOnly, 1 << 30, 1), (StorageLevel::MemoryOnly, 0, 2)]
    {
        let (calls, session) = (Arc::new(AtomicUsize::new(0)), Session::builder().memory_limit(limit).build().unwrap());
        let counter = calls.clone();
        let cached = session.parallelize(0..100).map(move |_| counter.fetch_add(1, Relaxed)).persist(level);
        let _lazy = cached.distinct();
        assert_eq!(calls.load(Relaxed), 0);
        let seen = AtomicUsize::new(0);
        (0..2).for_each(|_| cached.for_each(|_| _ = seen.fetch_add(1, Relaxed)).unwrap());
        assert_eq!((seen.into_inner(), calls.load(Relaxed)), (200, 100 * runs));
    }
}

#[test]
fn nested_options_survive_a_shuffle() {
    let values = [None, Some(None), Some(Some(()))];
    assert_eq!(sorted(&session().parallelize(values).distinct()), values);
}

#[test]
fn a_panic_in_a_closure_names_its_partition() {
    let fussy = session().parallelize(0..5i64).map(|item| if item == 3 { panic!("no threes") } else { item });
    let words = ["partition 3", "no threes"];
    assert_fails(fussy.count(), words);
    assert_fails(fussy.distinct().take(1), words);
    assert_fails(fussy.to_frame(["x"]).unwrap().sort(["x"]).unwrap().collect(), words);
    assert_eq!(fussy.take(3).unwrap(), [0, 1, 2]);
}

#[test]
fn words_are_counted_from_a_file_into_a_frame_and_back() {
    let (session, folder) = (session(), Folder::new());
    let lines = session.text_file(folder.file("in.txt", "to be or\r\n\nnot to be")).unwrap();
    let words = lines.flat_map(|line| line.split_whitespace().map(|word| (word.to_owned(), 1i64)).collect::<Vec<_>>());
    let counts = words
        .reduce_by_key(|a, b| a + b)
        .to_frame(["word", "n"])
        .unwrap()
        .filter("n > 1")
        .unwrap()
        .sort(["word"])
        .unwrap();
    let back = counts.to_dataset::<(String, f64)>().unwrap();
    back.map(|(word, n)| format!("{word} {n}")).save_as_text_file(folder.path("out.txt")).unwrap();
    assert_eq!(
        (lines.count().unwrap(), std::fs::read_to_string(folder.path("out.txt")).unwrap().as_str()),
        (3, "be 2\nto 2\n")
    );

    assert_fails(counts.to_dataset::<String>(), ["1 columns wide", "\"word\", \"n\""]);
    assert_fails(frame([("x", column([1.5]))]).to_dataset::<i64>(), ["ask for f64"]);
    assert_fails(frame([("x", column([None::<i64>]))]).to_dataset::<i64>().unwrap().count(), ["\"x\"", "Option"]);
    assert_fails(session.parallelize(["a\nb"]).save_as_text_file(folder.path("broken.txt")), ["line break"]);
}
