//! Queries that are killed and started again, and checkpoints that are old or damaged.

use std::process::Stdio;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::processes::*;

const KILLS: u64 = 50;

/// The number of batches that the checkpoint has committed.
fn committed(folder: &Folder) -> u64 {
    let bytes = std::fs::read(folder.path("c/committed")).unwrap_or_default();
    let head = bytes.split(|&byte| byte == b'\n').nth(1).and_then(|head| tindra::serde_json::from_slice(head).ok());
    head.and_then(|head: tindra::serde_json::Value| head["batch"].as_u64()).unwrap_or(0)
}

/// Each run is killed within about one batch's time of its first or second commit, or soon after it has started.
fn run_with_kills(folder: &Folder, flags: &str, query: &str, seed: u64) {
    let command = || {
        let mut command = tindra(&format!("stream --checkpoint c --trigger available-now --threads 1 {flags}"));
        command.args(["--query", query]).current_dir(folder.path(""));
        command
    };
    let mut rng = StdRng::seed_from_u64(seed);
    for kill in 0..KILLS {
        let mut process = Process::start(command().stderr(Stdio::null()));
        let (mut pause, mut last) = (Duration::from_millis(150), (committed(folder), std::time::Instant::now()));
        for _ in 0..if kill % 5 == 0 { 0 } else { 2 } {
            while committed(folder) == last.0 {
                assert!(
                    process.child.try_wait().unwrap().is_none(),
                    "it ended before kill {kill}: {:?}",
                    output(&mut command())
                );
                std::thread::sleep(Duration::from_micros(200));
            }
            (pause, last) = (last.1.elapsed(), (committed(folder), std::time::Instant::now()));
        }
        // After one slow batch the pause is long, and must not use up the input.
        let due = std::time::Instant::now() + pause.mul_f64(rng.random_range(0.0..1.0));
        while std::time::Instant::now() < due && committed(folder) < last.0 + 2 {
            std::thread::sleep(Duration::from_micros(200));
        }
        process.child.kill().and_then(|()| process.child.wait()).unwrap();
    }
    output(&mut command()).unwrap();
}

/// Files in the order of time but for a few seconds, and a last one that closes every other window.
fn many_files() -> Folder {
    let (folder, mut rng) = (Folder::new(), StdRng::seed_from_u64(1));
    for file in 0..200 {
        let event =
            |_| (file * 4 + rng.random_range(0..9), ["a", "b", "c"][rng.random_range(0..3)], rng.random_range(0..1000));
        arrive(&folder, &format!("{file:03}"), &Vec::from_iter((0..5).map(event)));
    }
    arrive(&folder, "last", &[(3000, "end", 0)]);
    folder
}

#[track_caller]
fn assert_written(folder: &Folder, output: &str, query: &str) {
    let session = session();
    let expected = session.read().load(folder.path("in")).unwrap().sql("stream", query).unwrap();
    assert_eq!(
        lines(&session.read().load(folder.path(output)).unwrap().select(expected.columns()).unwrap()),
        lines(&expected)
    );
}

#[test]
fn kills_leave_files_with_exactly_the_batch_output() {
    let folder = many_files();
    let query =
        "SELECT window(time, '10 seconds') AS w, user, sum(amount) AS total, count(*) AS n FROM stream GROUP BY 1, 2";
    run_with_kills(&folder, "--data in --max-per-batch 1 --watermark time=10s --out out --partition-by user", query, 1);
    assert_written(&folder, "out", &query.replace("GROUP BY", "WHERE user <> 'end' GROUP BY"));
}

#[test]
#[cfg(feature = "delta")]
fn kills_leave_a_delta_table_with_exactly_the_batch_output() {
    let (folder, query) = (many_files(), "SELECT time, user, amount * 2 AS doubled FROM stream");
    run_with_kills(&folder, "--data in --max-per-batch 1 --out out.delta", query, 2);
    assert_written(&folder, "out.delta", query);
}

#[test]
#[cfg(feature = "kafka")]
fn kills_lose_and_repeat_no_message_of_a_topic() {
    kafka::with_mock(check_kills_on_a_topic);
}

#[test]
#[cfg(feature = "kafka")]
#[ignore = "needs tansu"]
fn tansu_has_no_message_lost_or_repeated_by_kills() {
    kafka::with_tansu(check_kills_on_a_topic);
}

#[cfg(feature = "kafka")]
fn check_kills_on_a_topic(url: &str, sink: &str) {
    let folder = many_files();
    let rows = session().read().load(folder.path("in")).unwrap();
    kafka::produce(&rows.with_column("key", col("amount")).unwrap(), sink);
    let flags = format!("--data {url} --format jsonl --schema user:STRING,amount:BIGINT --max-per-batch 3 --out out");
    run_with_kills(&folder, &flags, "SELECT user, amount FROM stream", 3);
    assert_written(&folder, "out", "SELECT user, amount FROM stream");
}

#[test]
fn a_failed_batch_comes_again_as_it_was() {
    let (folder, seen) = (sample(), Arc::new(Mutex::new(vec![])));
    let run = |files, fails_at| {
        let stream = session().read_stream().max_per_batch(files).load(folder.path("in")).unwrap();
        let seen = seen.clone();
        let writer = stream.write_stream().trigger(Trigger::AvailableNow).checkpoint(folder.path("c"));
        let query = writer.foreach_batch(move |rows, batch| {
            seen.lock().unwrap().push((batch, rows.count()?));
            if batch == fails_at { Err(Error::data("the sink is full")) } else { Ok(()) }
        });
        query?.await_termination()
    };
    assert_fails(run(1, 1), ["batch 1", "the sink is full"]);
    run(5, 9).unwrap();
    assert_eq!(*seen.lock().unwrap(), [(0, 3), (1, 2), (1, 2), (2, 3)]);

    let saved = std::fs::read_to_string(folder.path("c/committed")).unwrap();
    folder.file("c/committed", saved.replace("checkpoint 1", "checkpoint 2"));
    assert_fails(run(1, 9), ["version 2", "upgrade"]);
    folder.file("c/committed", saved.replace("\"batch\":3", "\"batch\":2"));
    assert_fails(run(1, 9), ["damaged"]);
}

/// `tests/checkpoints/1` was made by this query, on the files of [`sample`], which were then removed.
#[test]
fn a_checkpoint_of_version_1_goes_on() {
    let folder = Folder::new();
    folder.file("c/committed", std::fs::read(repository().join("tests/checkpoints/1/committed")).unwrap());
    arrive(&folder, "4", &[(39, "a", 256), (41, "a", 512), (59, "a", 0)]);
    let query = "SELECT count(*) AS n, sum(amount) AS s, avg(amount) AS m, min(amount) AS l, max(time) AS t, \
                 var_pop(amount) AS v, count(DISTINCT amount) AS d FROM stream GROUP BY window(time, '10 seconds')";
    let windows = events(&folder).with_watermark("time", "5s").unwrap().sql("stream", query).unwrap();
    assert_eq!(
        drain(windows.write_stream().checkpoint(folder.path("c"))).unwrap().0,
        [["2|640|320.0|128|2027-01-01T00:00:45|36864.0|2"]]
    );
}
