//! Delta tables. `tests/interop.py` checks them against the Python package.

use std::path::Path;

use tindra::ml::Load;
use tindra::prelude::*;

use crate::processes::*;
use crate::support::*;

fn stock(session: &Session) -> DataFrame {
    session
        .sql("SELECT * FROM VALUES (1, 'a', 1.5D), (2, 'b/=%', 2.5D), (3, NULL, NULL) AS t(id, `Kind.x`, price)")
        .unwrap()
}

fn read(path: &Path) -> DataFrame {
    session().read().load(path).unwrap()
}

fn made(folder: &Folder) -> DeltaTable {
    stock(&session()).write().save(folder.path("t.delta")).unwrap();
    DeltaTable::open(&session(), folder.path("t.delta")).unwrap()
}

#[test]
fn modes_make_versions_that_can_be_read_again() {
    let (folder, session) = (Folder::new(), session());
    let (path, rows) = (folder.path("stock"), stock(&session));
    rows.write().format(Format::Delta).partition_by(["Kind.x"]).save(&path).unwrap();
    assert_fails(rows.write().save(&path), ["stock", "exists", "overwrite or append"]);
    rows.write().mode(SaveMode::Ignore).save(&path).unwrap();
    rows.select(["price", "id", "Kind.x"]).unwrap().write().mode(SaveMode::Append).save(&path).unwrap();
    let before = read(&path);
    std::thread::sleep(std::time::Duration::from_millis(50));
    before.filter("id = 2").unwrap().write().mode(SaveMode::Overwrite).save(&path).unwrap();
    assert_eq!(lines(&read(&path)), ["2|b/=%|2.5"; 2]);
    assert_eq!(before.count().unwrap(), 6);

    let with = |options| session.read().options(options).load(&path);
    assert_eq!(lines(&with(ReadOptions::default().version_as_of(0)).unwrap()), lines(&rows));
    assert_fails(with(ReadOptions::default().version_as_of(3)), ["no version 3", "latest is 2"]);
    let history = DeltaTable::open(&session, &path).unwrap().history().unwrap();
    assert_eq!(values::<i64>(&history, "version"), [2, 1, 0]);
    let just_before = history.select_expr(["timestamp - INTERVAL 10 MILLISECONDS AS time"]).unwrap();
    let time = values::<String>(&just_before, "time").remove(0);
    assert_eq!(with(ReadOptions::default().timestamp_as_of(time)).unwrap().count().unwrap(), 6);
    assert_fails(with(ReadOptions::default().timestamp_as_of("2001-01-01")), ["no version as old"]);
    assert_fails(with(ReadOptions::default().timestamp_as_of("noon")), ["timestamp_as_of", "noon"]);
    assert_fails(with(ReadOptions::default().header(true)), ["header", "does not apply"]);
    assert_fails(session.read_parquet(&path), ["Delta table"]);
    assert_fails(rows.write().format(Format::Parquet).mode(SaveMode::Append).save(&path), ["Delta table"]);
    assert_fails(
        rows.write().format(Format::Delta).save(folder.file("other/a.csv", "a").parent().unwrap()),
        ["not a Delta table"],
    );
}

#[test]
fn the_schema_changes_only_on_request_and_no_value_does() {
    let folder = Folder::new();
    let (table, path) = (made(&folder), folder.path("t.delta"));
    let append = |query: &str| session().sql(query).unwrap().write().mode(SaveMode::Append);
    assert_fails(
        append("SELECT 4 AS id, 'd' AS `Kind.x`, 1D AS price, 1 AS more").save(&path),
        ["more", "merge_schema"],
    );
    assert_fails(append("SELECT 4 AS id").save(&path), ["Kind.x", "merge_schema"]);
    assert_fails(append("SELECT 4.5D AS id, 'd' AS `Kind.x`, 1D AS price").save(&path), ["id", "4.5", "exactly"]);
    assert_fails(append("SELECT '4' AS id, 'd' AS `Kind.x`, 1D AS price").save(&path), ["id", "cast it"]);
    assert_eq!(table.version().unwrap(), 0);
    append("SELECT 4 AS id, true AS more").merge_schema(true).save(&path).unwrap();
    assert_eq!(lines(&read(&path))[2..], ["3|null|null|null", "4|null|null|true"]);
    append("SELECT 'x' AS id").mode(SaveMode::Overwrite).overwrite_schema(true).save(&path).unwrap();
    assert_eq!(lines(&read(&path)), ["x"]);
}

#[test]
fn rows_keep_their_order_and_filters_their_meaning() {
    let (folder, session) = (Folder::new(), session());
    let path = folder.path("t.delta");
    let all = session
        .range(600)
        .unwrap()
        .select_expr(["id", "id % 3 AS part", "if(id = 7, CAST('NaN' AS DOUBLE), id / 10) AS x"])
        .unwrap();
    for start in (0..600).step_by(100) {
        all.filter(col("id").between(start, start + 99)).unwrap().write().mode(SaveMode::Append).save(&path).unwrap();
    }
    assert_eq!(rows(&read(&path)), rows(&all));
    all.write().partition_by(["part"]).save(folder.path("parts.delta")).unwrap();
    for condition in
        ["x > 50", "x < 1", "id IN (1, 2, 3, 599)", "part = 1 AND id < 9", "part = 1 OR x IS NULL", "x <> 0.7"]
    {
        for table in [read(&path), read(&folder.path("parts.delta"))] {
            assert_eq!(lines(&table.filter(condition).unwrap()), lines(&all.filter(condition).unwrap()), "{condition}");
        }
    }
    // A file that a filter rules out is never opened.
    let first = std::fs::read_dir(folder.path("parts.delta/part=0")).unwrap().next().unwrap().unwrap().path();
    std::fs::write(first, "damaged").unwrap();
    assert_eq!(lines(&read(&folder.path("parts.delta")).filter("part = 2").unwrap()).len(), 200);
    assert_fails(read(&folder.path("parts.delta")).collect(), ["parts.delta"]);
}

#[test]
fn rows_are_deleted_updated_and_merged() {
    let folder = Folder::new();
    let table = made(&folder);
    assert_eq!(table.update("id / 2 > 0.9", [("price", col("price") * 2), ("Kind.x", lit("z"))]).unwrap().updated, 2);
    assert_fails(table.update("true", [("id", expr("id / 2"))]), ["id", "0.5", "exactly"]);
    assert_fails(table.update("true", [("Kind.x", lit(5))]), ["Kind.x", "cast"]);
    assert_fails(table.delete(col("cost").gt(1)), ["no column", "cost"]);
    assert_eq!(table.delete("price < 2").unwrap().deleted, 1);
    assert_eq!(lines(&table.to_frame().unwrap()), ["2|z|5.0", "3|z|null"]);

    let source = stock(&session());
    let merge = |source: &DataFrame| table.merge(source, "target.id = source.id");
    let done = merge(&source)
        .when_matched_delete(Some("source.price IS NULL"))
        .when_matched_update(None, &[("price", "target.price + source.price")])
        .when_not_matched_insert_all(None)
        .execute()
        .unwrap();
    assert_eq!((done.version, done.inserted, done.updated, done.deleted), (3, 1, 1, 1));
    assert_eq!(lines(&table.to_frame().unwrap()), ["1|a|1.5", "2|z|7.5"]);
    assert_fails(merge(&source.union(&source).unwrap()).when_matched_update_all(None).execute(), ["t.delta", "source"]);
    let second = source.filter("id = 2").unwrap();
    merge(&second).when_matched_update_all(None).when_not_matched_by_source_delete(None).execute().unwrap();
    assert_eq!(lines(&table.to_frame().unwrap()), lines(&second));
}

#[test]
fn changes_find_nan_and_round_nothing() {
    let (folder, session) = (Folder::new(), session());
    let rows = "SELECT value AS id, if(value = 1, CAST('NaN' AS DOUBLE), 1D) AS x, DATE '2024-01-01' AS day, now() AS seen, array() AS tags FROM range(2)";
    session.sql(rows).unwrap().write().partition_by(["day"]).save(folder.path("t.delta")).unwrap();
    let table = DeltaTable::open(&session, folder.path("t.delta")).unwrap();
    assert_fails(table.update("true", [("day", lit("2024-02-02 10:30:00"))]), ["day", "exactly"]);
    assert_eq!(table.update("x <> 1", [("day", lit("2024-02-02"))]).unwrap().updated, 1);
    assert_eq!(table.delete("x > 100").unwrap().deleted, 1);
    assert_fails(session.read().load(folder.path("t.delta/*/*.parquet")), ["Delta table"]);
    assert_fails(
        session.sql("SELECT INTERVAL 1 DAY AS gap").unwrap().write().save(folder.path("u.delta")),
        ["gap", "no type"],
    );
    assert!(!folder.path("u.delta").exists());
}

#[test]
fn concurrent_writers_lose_nothing() {
    let folder = Folder::new();
    let (counter, log) = (made(&folder), folder.path("log.delta"));
    std::thread::scope(|scope| {
        for writer in 0..3 {
            let (counter, log) = (&counter, &log);
            scope.spawn(move || {
                for round in 0..4 {
                    frame([("id", column([writer * 4 + round]))]).write().mode(SaveMode::Append).save(log).unwrap();
                    counter.update("id = 1", [("price", col("price") + 1)]).unwrap();
                }
            });
        }
    });
    assert_eq!(values::<i64>(&read(&log).sort([col("id")]).unwrap(), "id"), Vec::from_iter(0..12));
    assert_eq!(lines(&counter.to_frame().unwrap())[0], "1|a|13.5");
}

#[test]
fn a_model_records_the_version_that_it_learnt_from() {
    let (folder, session) = (Folder::new(), session());
    let path = folder.path("t.delta");
    let features = VectorAssembler::new(["bill_length_mm"], "features").transform(&penguins(&session)).unwrap();
    (0..2).for_each(|_| features.write().mode(SaveMode::Append).save(&path).unwrap());
    let [train, _] = read(&path).cache().random_split([0.8, 0.2], 1).unwrap();
    let regression = LinearRegression::new().label_col("body_mass_g");
    let search = TrainValidationSplit::new(
        regression.clone(),
        ParamGrid::new(),
        RegressionEvaluator::rmse().label_col("body_mass_g"),
    );
    regression.fit(&train).unwrap().save(folder.path("0")).unwrap();
    Pipeline::new().stage(regression).fit(&train).unwrap().save(folder.path("1")).unwrap();
    search.fit(&train).unwrap().save(folder.path("2")).unwrap();
    for name in ["0", "1", "2"] {
        let model = PipelineModel::load(folder.path(name)).unwrap();
        let [origin] = model.trained_on() else { panic!("{name} has {:?}", model.trained_on()) };
        assert_eq!((Path::new(&origin.table), origin.version), (&*path, 1));
    }
    assert!(output(tindra("inspect").arg(folder.path("1"))).unwrap().contains("t.delta\" at version 1"));
}

#[test]
fn a_killed_or_failed_write_leaves_the_table_whole() {
    let folder = Folder::new();
    let table = made(&folder);
    let endless =
        "SELECT value AS id, md5(CAST(value AS STRING)) AS `Kind.x`, sqrt(value) AS price FROM range(100000000000)";
    let entries = |name| folder.path(name).read_dir().map_or(0, Iterator::count);
    for name in ["t.delta", "new.delta"] {
        let before = entries(name).max(1);
        let mut writer = Process::start(tindra("sql --mode overwrite").args([endless, "--out"]).arg(folder.path(name)));
        eventually("a file is being written", || entries(name) > before);
        writer.child.kill().unwrap();
    }
    assert_fails(session().read().load(folder.path("new.delta")), ["first write", "has not finished"]);
    let failing =
        session().range(300_000).unwrap().select_expr(["id", "'a' AS `Kind.x`", "1 / (id - 299999) AS price"]).unwrap();
    assert_fails(failing.write().mode(SaveMode::Overwrite).save(folder.path("t.delta")), ["division by zero"]);
    assert_eq!(lines(&table.to_frame().unwrap()), lines(&stock(&session())));
}

#[test]
fn the_command_line_changes_a_table() {
    let folder = Folder::new();
    folder.file("a.csv", "id,at\n1,2024-01-01 10:00:00\n2,2025-01-01 10:00:00\n");
    let run = |line: &str, more: &[&str]| output(tindra(line).args(more).current_dir(folder.path(""))).unwrap();
    run("sql --table a=a.csv --out t --out-format delta", &["SELECT * FROM a"]);
    assert!(run("delta delete t --where", &["at < '2024-06-01'"]).contains("1 deleted"));
    assert!(run("delta update t --where true --set id=id+5", &[]).contains("1 updated"));
    assert!(
        run("delta merge t --data a.csv --on target.at=source.at", &[]).contains("version 3: 1 inserted, 1 updated")
    );
    assert!(run("delta history t", &[]).contains("MERGE"));
    assert!(run("sql --table t=t --option version_as_of=2", &["SELECT id FROM t"]).contains("| 7 "));
}
