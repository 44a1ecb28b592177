//! Streaming queries, against the batch query on the same rows.

mod crashes;
#[cfg(feature = "kafka")]
mod kafka;
mod records;

use std::sync::{Arc, Mutex};

use tindra::expr::sliding_window;
use tindra::prelude::*;
use tindra::stream::{DataStreamWriter, StreamProgress};

use crate::processes::eventually;
use crate::support::*;

const COLUMNS: &str = "time TIMESTAMP, user STRING, amount BIGINT";

/// Puts a whole file of events in the folder `in`.
fn arrive(folder: &Folder, name: &str, events: &[(u32, &str, i64)]) {
    let line = |(second, user, amount): &(u32, &str, i64)| {
        format!("2027-01-01 00:{:02}:{:02},{user},{amount}\n", second / 60, second % 60)
    };
    let draft = folder.file("draft", format!("time,user,amount\n{}", String::from_iter(events.iter().map(line))));
    std::fs::create_dir_all(folder.path("in")).unwrap();
    std::fs::rename(draft, folder.path(&format!("in/{name}.csv"))).unwrap();
}

fn events(folder: &Folder) -> DataFrame {
    session().read_stream().max_per_batch(1).load(folder.path("in")).unwrap()
}

/// The lines of each batch, as they come.
type Batches = Arc<Mutex<Vec<Vec<String>>>>;

fn collecting(writer: DataStreamWriter) -> Result<(tindra::stream::StreamingQuery, Batches)> {
    let ours = Batches::default();
    let all = ours.clone();
    let query = writer.foreach_batch(move |rows, _| {
        let found = rows.cache();
        found.count().map(|_| all.lock().unwrap().push(lines(&found)))
    })?;
    Ok((query, ours))
}

fn drain(writer: DataStreamWriter) -> Result<(Vec<Vec<String>>, StreamProgress)> {
    let (query, batches) = collecting(writer.trigger(Trigger::AvailableNow))?;
    let progress = query.await_termination()?;
    Ok((batches.lock().unwrap().clone(), progress))
}

fn sample() -> Folder {
    let folder = Folder::new();
    arrive(&folder, "1", &[(1, "a", 1), (12, "b", 2), (8, "a", 4)]);
    arrive(&folder, "2", &[(26, "a", 8), (9, "b", 16)]);
    arrive(&folder, "3", &[(3, "a", 32), (21, "c", 64), (45, "", 128)]);
    folder
}

#[test]
fn a_fitted_pipeline_and_a_static_join_give_the_batch_result() {
    let (folder, session) = (Folder::new(), session());
    let birds = penguins(&session);
    birds.repartition(4).unwrap().write().format(Format::Parquet).save(folder.path("in/")).unwrap();
    let model = PipelineModel::load(repository().join("models/penguin-species.tindra")).unwrap();
    let islands = frame([("island", texts(["Dream", "Biscoe"])), ("area", column([3, 5]))]);
    let query = |rows: &DataFrame| {
        let scored = model.transform(rows).unwrap().join(&islands, ["island"], JoinType::Left).unwrap();
        scored
            .sql(
                "t",
                "SELECT species, prediction, area FROM t WHERE body_mass_g > 3500 UNION ALL SELECT sex, 0, 1 FROM t",
            )
            .unwrap()
    };
    let writer =
        query(&events(&folder)).write_stream().trigger(Trigger::AvailableNow).checkpoint(folder.path("checkpoint"));
    let run =
        || writer.clone().partition_by(["species"]).start(folder.path("out")).unwrap().await_termination().unwrap();
    assert_eq!((run().batches, run().batches), (4, 0));
    let written = session.read().load(folder.path("out")).unwrap().select(["species", "prediction", "area"]).unwrap();
    assert_eq!(lines(&written), lines(&query(&birds)));
    assert!(
        folder.path("out").read_dir().unwrap().all(|entry| !entry
            .unwrap()
            .file_name()
            .to_string_lossy()
            .starts_with('.'))
    );
}

#[test]
fn running_aggregates_end_as_the_batch_ones() {
    let folder = sample();
    let queries = [
        "SELECT user, count(*) n, sum(amount) s, avg(amount) m, max(time) t, count(DISTINCT amount % 3) d FROM e GROUP BY user",
        "SELECT sum(amount) FILTER (WHERE user = 'a') AS s, median(amount) AS m, round(stddev(amount), 6) AS d FROM e",
        "SELECT user, sum(amount) AS s FROM e GROUP BY 1 HAVING s > 20 ORDER BY s DESC LIMIT 2",
        "SELECT window(time, '20 seconds', '10 seconds') AS w, min(user) AS u, count(*) AS n FROM e GROUP BY 1",
        "SELECT count(*) AS n, sum(amount) AS s FROM e WHERE amount < 0",
        "SELECT window.start, window, count(*) AS n FROM e GROUP BY window(time, '20 seconds') HAVING second(window.end) > 0 ORDER BY window.end",
        "SELECT max(n) AS most FROM (SELECT count(*) AS n FROM e GROUP BY user)",
    ];
    for query in queries {
        let writer = events(&folder).sql("e", query).unwrap().write_stream().output_mode(OutputMode::Complete);
        let expected = lines(&session().read().load(folder.path("in")).unwrap().sql("e", query).unwrap());
        assert_eq!(drain(writer).unwrap().0.last(), Some(&expected), "{query}");
    }
    let totals = events(&folder).group_by(["user"]).agg([sum("amount")]).unwrap();
    let (batches, _) = drain(totals.write_stream().output_mode(OutputMode::Update)).unwrap();
    assert_eq!(batches, [&["a|5", "b|2"][..], &["a|13", "b|18"], &["a|45", "c|64", "null|128"]]);
}

#[test]
fn windows_hold_each_row_that_falls_in_them() {
    let times = session().sql("SELECT CAST(t AS TIMESTAMP) AS time FROM VALUES ('1969-12-31 23:59:59'), ('1970-01-01 00:00:10'), (NULL) AS v(t)").unwrap();
    let starts = |key: Expr| {
        let counts = times.group_by([key]).count().unwrap();
        lines(&counts.select([col("window").get_field("start").cast(DataType::Int64), col("count")]).unwrap())
    };
    assert_eq!(starts(window("time", "10 seconds")), ["-10|1", "10|1"]);
    assert_eq!(starts(sliding_window("time", "15 seconds", "10 seconds")), ["-10|1", "0|1", "10|1"]);
    assert_eq!(starts(sliding_window("time", "2 seconds", "10 seconds")), ["10|1"]);
    let fields = times
        .sql("t", "SELECT w.start, window(time, '1h').end AS e FROM (SELECT time, window(time, '1h') AS w FROM t)")
        .unwrap();
    assert_eq!(fields.columns(), ["start", "e"]);
    assert_fails(times.group_by([window("time", "1 month")]).count(), ["1 month"]);
    assert_fails(times.select([sliding_window("time", "2h", "1h")]).unwrap().collect(), ["several windows"]);
}

#[test]
fn a_watermark_closes_windows_and_bounds_the_state_across_restarts() {
    let folder = sample();
    let sums = |length: &str| {
        let marked = events(&folder).with_watermark("time", "5 seconds").unwrap();
        let sums = marked.group_by([window("time", length)]).agg([sum("amount").alias("sum")]).unwrap();
        sums.select([expr("second(window.start) AS second"), col("sum")]).unwrap().write_stream()
    };
    let (batches, progress) = drain(sums("10 seconds").checkpoint(folder.path("checkpoint"))).unwrap();
    assert_eq!(batches, [&["0|21", "10|2"][..], &["20|72"]]);
    assert_eq!((progress.late_rows, progress.groups), (1, 1));
    let (updates, _) = drain(sums("10 seconds").output_mode(OutputMode::Update)).unwrap();
    assert_eq!(updates, [["0|5", "10|2"], ["0|21", "20|8"], ["20|72", "40|128"]]);

    arrive(&folder, "4", &[(39, "a", 256), (41, "a", 512), (59, "a", 0)]);
    assert_fails(drain(sums("20 seconds").checkpoint(folder.path("checkpoint"))), ["checkpoint is for", "10 seconds"]);
    assert_eq!(drain(sums("10 seconds").checkpoint(folder.path("checkpoint"))).unwrap().0, [["40|640"]]);
}

#[test]
fn a_restart_refuses_what_would_not_go_with_the_earlier_runs() {
    let (folder, session) = (sample(), session());
    let total = |source: &str, query: &str| {
        let rows = session.read_stream().load(folder.path(source))?.sql("e", query)?;
        drain(rows.write_stream().output_mode(OutputMode::Complete).checkpoint(folder.path("c")))
    };
    total("in", "SELECT sum(amount + 10) FROM e").unwrap();
    assert_fails(total("in", "SELECT sum(amount * 10) FROM e"), ["checkpoint is for"]);
    folder.file("other/1.csv", "amount\n1\n");
    assert_fails(total("other", "SELECT sum(amount + 10) FROM e"), ["the folder in", "the folder other"]);

    let copy = || {
        let writer = session.read_stream().load(folder.path("other/*"))?.write_stream().trigger(Trigger::AvailableNow);
        writer.checkpoint(folder.path("d")).start(folder.path("out"))?.await_termination()
    };
    folder.file("other/2.csv.tmp", "amount\nhalf");
    assert_eq!(copy().unwrap().inputs, 1);
    folder.file("other/2.csv", "amount\nmany\n");
    assert_fails(copy(), ["amount", "set the stream's schema"]);
}

#[test]
fn what_cannot_stream_is_refused_at_the_start() {
    let folder = sample();
    let stream = events(&folder);
    stream.session().range(3).unwrap().create_view("fixed");
    let refused = [
        ("SELECT * FROM e ORDER BY amount", "sorted"),
        ("SELECT * FROM e LIMIT 1", "limit"),
        ("SELECT DISTINCT user FROM e", "duplicates"),
        ("SELECT rank() OVER (ORDER BY amount) FROM e", "window function"),
        ("SELECT a.user FROM e a JOIN e b USING (amount)", "both sides"),
        ("SELECT id FROM fixed LEFT JOIN e ON id = amount", "static row"),
        ("SELECT amount FROM e UNION ALL SELECT id FROM fixed", "union"),
        ("SELECT id FROM fixed WHERE id IN (SELECT amount FROM e)", "subquery"),
        ("SELECT count(*) FROM e GROUP BY user", "watermark"),
        ("SELECT * FROM fixed", "no stream"),
    ];
    for (query, word) in refused {
        assert_fails(stream.sql("e", query).unwrap().write_stream().console(), ["cannot stream", word]);
    }
    let counts =
        |rows: &DataFrame| rows.group_by(["user"]).count().unwrap().write_stream().output_mode(OutputMode::Update);
    assert_fails(counts(&stream).trigger(Trigger::Continuous).console(), ["continuous"]);
    assert_fails(counts(&stream.with_watermark("time", "1s").unwrap()).console(), ["closes no group"]);
    assert_fails(counts(&stream).checkpoint(folder.path("c")).start(folder.path("out")), ["only the mode append"]);
    assert_fails(stream.write_stream().output_mode(OutputMode::Complete).console(), ["needs an aggregation"]);
    assert_fails(stream.write_stream().start(folder.path("out")), ["needs a checkpoint"]);
    assert_fails(stream.write_stream().checkpoint(folder.path("c")).start(folder.path("in/out")), ["within"]);
    assert_fails(stream.union(&events(&folder)).unwrap().write_stream().console(), ["two streams"]);
    assert_fails(stream.cache().write_stream().console(), ["no end"]);
    assert_fails(stream.count(), ["no end", "write_stream"]);
}

#[test]
fn a_watched_folder_gives_each_file_once() {
    let (folder, session) = (sample(), session());
    let reader = session.read_stream().schema(session.parse_schema(COLUMNS).unwrap()).skip_existing(true);
    let writer =
        reader.load(folder.path("in")).unwrap().select(["amount"]).unwrap().write_stream().checkpoint(folder.path("c"));
    let (query, batches) = collecting(writer.clone()).unwrap();
    assert_fails(writer.clone().console(), ["another query is running"]);
    folder.file("in/5.csv.tmp", "unfinished");
    arrive(&folder, "4", &[(1, "a", 7)]);
    eventually("the file is read", || query.progress().inputs == 1);
    query.stop().unwrap();
    assert_eq!(*batches.lock().unwrap(), [["7"]]);

    arrive(&folder, "0", &[(1, "a", 9)]);
    let hourly = collecting(writer.clone().trigger(Trigger::Interval(std::time::Duration::from_secs(3600)))).unwrap();
    eventually("the file is read", || hourly.0.progress().inputs == 1);
    arrive(&folder, "6", &[(1, "a", 11)]);
    hourly.0.stop().unwrap();
    assert_eq!(*hourly.1.lock().unwrap(), [["9"]]);
    arrive(&folder, "4", &[(1, "a", 7), (2, "a", 8)]);
    assert_fails(drain(writer), ["4.csv", "has changed"]);
}
