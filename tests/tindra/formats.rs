//! What is particular to a format, and to folders of files.

use std::fs;

use tindra::prelude::*;

use crate::support::*;

fn sales() -> DataFrame {
    frame([("year", column([2023, 2024, 2024, 2025])), ("amount", column([1.5, 2.5, 3.5, 4.5]))])
}

#[test]
fn json_arrays_read_as_lines_do() {
    let folder = Folder::new();
    let expected =
        rows(&folder.read("lines.json", "{\"a\":1,\"b\":\"]}\\\"{\"}\n{\"a\":2,\"c\":[{\"d\":1}]}").unwrap());
    for text in [
        "[{\"a\":1,\"b\":\"]}\\\"{\"},{\"a\":2,\"c\":[{\"d\":1}]}]",
        "\u{feff}\r\n[\r\n {\r\n  \"a\": 1,\r\n  \"b\": \"]}\\\"{\"\r\n },\r\n {\"a\": 2, \"c\": [{\"d\": 1}]}\r\n]\r\n",
        "{\n \"a\": 1,\n \"b\": \"]}\\\"{\"\n}\n{\n \"a\": 2, \"c\": [{\"d\": 1}]\n}\n",
    ] {
        assert_eq!(rows(&folder.read("array.json", text).unwrap()), expected);
    }
    assert_fails(folder.read("a.json", "[{\"a\":1},\n2]"), ["line 2", "object"]);
    assert_fails(folder.read("a.json", "[{\"a\":1},\n{\"a\":\n  oops}]"), ["line 3"]);
    assert_fails(folder.read("a.json", "[{\"a\":1},\n{\"a\":2"), ["line 2", "cut short"]);
    assert_fails(folder.read("a.json", "[{\"a\":1},\n{\"a\":2},"), ["cut short"]);
}

#[test]
fn a_lone_row_group_is_shared_by_two_threads() {
    let (folder, session) = (Folder::new(), session());
    for name in ["in/a.parquet", "in/b.parquet"] {
        session.range(100_001).unwrap().write_parquet(folder.path(name)).unwrap();
    }
    let [one, both] = ["in/a.parquet", "in"].map(|name| session.read_parquet(folder.path(name)).unwrap());
    assert_eq!((one.num_partitions().unwrap(), both.num_partitions().unwrap()), (2, 2));
    assert_eq!(values::<i64>(&one, "id"), Vec::from_iter(0..100_001));
}

#[test]
fn a_long_json_array_is_split_between_records() {
    let records: Vec<String> =
        (0..9_000).map(|row| format!("{{\"n\":{row},\"pad\":\"{}\"}}", "},{".repeat(330))).collect();
    let folder = Folder::new();
    let read = folder.read("long.json", format!("[{}]", records.join(","))).unwrap();
    assert_eq!(read.num_partitions().unwrap(), 2);
    assert_eq!(values::<i64>(&read, "n"), (0..9_000).collect::<Vec<_>>());
}

#[test]
fn libsvm_is_read_as_people_save_it() {
    let folder = Folder::new();
    let expected = tindra::ndarray::array![[1.0, 0.5, 0.0, 2.0], [-1.0, 0.0, 0.0, 0.0]];
    for text in ["1 1:0.5 3:2\n-1\n", "# made by hand\r\n+1\t3:2  1:.5 # first\r\n\r\n-1 ", "1 0:0.5 2:2\n-1\n"] {
        assert_eq!(folder.read("t.libsvm", text).unwrap().to_ndarray().unwrap(), expected);
    }
    assert_eq!(values::<i64>(&folder.read("t.svm", "1 qid:7 1:1").unwrap(), "qid"), [7]);
    let with = |options| session().read().options(options).load(folder.file("t.svm", "1 2:5"));
    let wide = with(ReadOptions::default().num_features(4).zero_based(true)).unwrap();
    assert_eq!(values::<Vec<f64>>(&wide, "features"), [[0.0, 0.0, 5.0, 0.0]]);
    assert_fails(with(ReadOptions::default().num_features(1)), ["2 features", "num_features"]);
    assert_fails(folder.read("t.svm", "1 1:1\n0 2:x"), ["line 2", "2:x"]);
    assert_fails(folder.read("t.svm", "1 1:1 1:2"), ["line 1", "twice"]);
    assert_fails(folder.read("t.svm", "1 99999999999:1"), ["limit"]);
    assert_fails(sales().write().save(folder.path("out.svm")), ["vectors"]);
}

#[test]
fn a_damaged_file_is_an_error_that_names_it() {
    let (folder, numbers) = (Folder::new(), frame([("x", column(uniform(1, 20_000)))]));
    for name in ["t.parquet", "t.arrow", "t.arrows", "t.avro", "t.orc"] {
        numbers.write().save(folder.path(name)).unwrap();
        let bytes = fs::read(folder.path(name)).unwrap();
        for damaged in [&bytes[..bytes.len() * 2 / 3], b"a,b\n1,2\n"] {
            assert_fails(folder.read(name, damaged).and_then(|read| read.collect()), [name]);
        }
    }
}

#[test]
fn what_a_format_cannot_hold_is_refused() {
    let folder = Folder::new();
    assert_fails(frame([("Net Pay", column([1]))]).write().save(folder.path("t.avro")), ["Net Pay", "rename"]);
    assert_fails(frame([("v", column([vec![1.0]]))]).write().save(folder.path("t.orc")), ["\"v\"", "Parquet"]);
    assert_fails(sales().write().for_spreadsheet(true).save(folder.path("t.parquet")), ["spreadsheet"]);
    assert_eq!(folder.entries(), 0);
}

#[test]
fn a_schema_chooses_columns_and_types() {
    let (session, folder) = (session(), Folder::new());
    let schema = || session.parse_schema("`zip code` STRING, n: INT").unwrap();
    let check = |frame: Result<DataFrame>| {
        assert_eq!(format!("{:?}", frame.as_ref().unwrap()), "DataFrame[zip code: Utf8, n: Int32]");
        assert_eq!(values::<String>(&frame.unwrap(), "zip code"), ["420"]);
    };
    check(session.read().schema(schema()).load(folder.file("a.csv", "n,other,zip code\n1,2,420\n")));
    check(session.read().schema(schema()).load(folder.file("a.jsonl", "{\"zip code\":420}")));
    let headless = session.read().schema(schema()).options(ReadOptions::default().header(false));
    check(headless.load(folder.file("b.csv", "420,1\n")));
    assert_fails(headless.load(folder.file("c.csv", "420,1,2\n")), ["3 cells", "2 columns"]);
    assert_fails(session.read().schema(schema()).load(folder.file("d.csv", "n,zipcode\n1,2\n")), ["zipcode"]);
    assert_fails(session.parse_schema("a"), ["in the schema"]);

    sales().write_parquet(folder.path("t.parquet")).unwrap();
    let whole = session.read().column_type("amount", DataType::Int64).load(folder.path("t.parquet")).unwrap();
    assert_fails(whole.collect(), ["t.parquet", "amount", "1.5"]);
}

#[test]
fn a_spreadsheet_sees_no_formula() {
    let folder = Folder::new();
    let cells = frame([("=a", texts(["=1+1", " @x", "-", "a=b"])), ("n", column([-1.0, 2.0, f64::NEG_INFINITY, 0.0]))]);
    cells.write().for_spreadsheet(true).save(folder.path("t.csv")).unwrap();
    let expected = "\u{feff}'=a,n\n'=1+1,-1.0\n' @x,2.0\n'-,'-inf\na=b,0.0\n";
    assert_eq!(fs::read_to_string(folder.path("t.csv")).unwrap(), expected);
}

#[test]
fn appending_leaves_the_old_text_as_it_was() {
    let folder = Folder::new();
    let append = |name: &str, text: &str| {
        let outcome = sales().limit(1).unwrap().write().mode(SaveMode::Append).save(folder.file(name, text));
        let now = fs::read_to_string(folder.path(name)).unwrap();
        assert!(outcome.is_ok() || now == text);
        outcome.map(|()| now)
    };
    assert_eq!(append("t.csv", "amount,year\nNA,1999").unwrap(), "amount,year\nNA,1999\n1.5,2023\n");
    assert_fails(append("t.csv", "year;amount\n1999;2,5\n"), ["laid out otherwise"]);
    assert_fails(append("t.csv", "year,price\n1999,2\n"), ["price", "amount"]);
    assert_fails(append("t.json", "[{\"year\":1}]"), ["laid out otherwise"]);
}

#[test]
fn appenders_that_race_lose_nothing() {
    let folder = Folder::new();
    for name in ["t.csv", "t.parquet", "folder.parquet/"] {
        sales().write().save(folder.path(name)).unwrap();
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| sales().write().mode(SaveMode::Append).save(folder.path(name)).unwrap());
            }
        });
        assert_eq!(session().read().load(folder.path(name)).unwrap().count().unwrap(), 20);
    }
}

#[test]
fn save_modes_hold_for_folders() {
    let (session, folder) = (session(), Folder::new());
    let (path, by_year) = (folder.path("out"), |rows: DataFrame, mode| {
        rows.write().format(Format::Parquet).partition_by(["year"]).mode(mode)
    });
    let count = || session.read().load(&path).unwrap().count().unwrap();
    by_year(sales(), SaveMode::Error).save(&path).unwrap();
    assert!(path.join("year=2024/part-000000.parquet").is_file());
    assert_fails(by_year(sales(), SaveMode::Error).save(&path), ["exists"]);
    by_year(sales().limit(1).unwrap(), SaveMode::Ignore).save(&path).unwrap();
    by_year(sales(), SaveMode::Append).save(&path).unwrap();
    assert_eq!(count(), 8);

    assert_fails(by_year(sales(), SaveMode::Append).partition_by(["amount"]).save(&path), ["partitioned by", "year"]);
    assert_fails(by_year(sales(), SaveMode::Append).format(Format::Csv).save(&path), ["parquet"]);
    let as_text = sales().with_column("amount", col("amount").cast(DataType::Utf8)).unwrap();
    assert_fails(by_year(as_text, SaveMode::Append).save(&path), ["amount", "cast"]);
    let failing = sales().with_column("amount", col("amount") / (col("year") - 2025)).unwrap();
    assert_fails(by_year(failing, SaveMode::Overwrite).save(&path), ["zero"]);
    assert_eq!((count(), folder.entries()), (8, 1));

    by_year(session.read().load(&path).unwrap().filter("year = 2023").unwrap(), SaveMode::Overwrite)
        .save(&path)
        .unwrap();
    assert_eq!((count(), folder.entries()), (2, 1));
    folder.file("out/notes.txt", "mine");
    assert_fails(by_year(sales(), SaveMode::Overwrite).save(&path), ["notes.txt"]);
}

#[test]
fn filters_pass_over_row_groups_and_folders() {
    let (session, folder) = (session(), Folder::new());
    let count = 4 * 70_000;
    let ids = table([
        ("id", column(0..count)),
        ("name", column((0..count).map(|id| (id >= 70_000).then(|| format!("n{}", id / 70_000))))),
        ("x", column((0..count).map(|id| if id == 5 { f64::NAN } else { 0.0 }))),
    ]);
    let parts = (0..4).map(|part| vec![ids.slice(part * 70_000, 70_000)]).collect();
    let ids = session.from_partitions(ids.schema(), parts).unwrap();
    ids.write_parquet(folder.path("t.parquet")).unwrap();
    ids.write().partition_by(["name"]).save(folder.path("by_name.arrow")).unwrap();
    let cases = [
        ("id >= 279990", 10, 1),
        ("name = 'n2'", 70_000, 1),
        ("name IS NULL", 70_000, 1),
        ("id < 0", 0, 0),
        ("x > 1", 1, 4),
    ];
    for (file, cases) in [("t.parquet", &cases[..]), ("by_name.arrow", &cases[1..3])] {
        for &(filter, rows, read) in cases {
            let (before, kept) =
                (session.partitions_read(), session.read().load(folder.path(file)).unwrap().filter(filter).unwrap());
            assert_eq!((kept.count().unwrap(), session.partitions_read() - before), (rows, read), "{file}: {filter}");
        }
    }
    let plan = session
        .read_parquet(folder.path("t.parquet"))
        .unwrap()
        .filter("id = 3")
        .unwrap()
        .select(["x"])
        .unwrap()
        .explain()
        .unwrap();
    assert!(plan.contains("projection=[id, x], partial_filters=["), "{plan}");
}

#[test]
fn an_append_that_would_change_what_is_there_is_refused() {
    let (session, folder) = (session(), Folder::new());
    for (name, old, query, cause) in [
        ("zero.libsvm", "1 0:5 1:6\n", "SELECT 1.0 AS label, array(1.0, 2.0) AS features", "laid out otherwise"),
        ("rows.jsonl", "{\"a\":1}\n", "SELECT array(1, 2) AS a", "cast it"),
        ("days.csv", "day\n31/01/2024\n", "SELECT DATE '2024-02-01' AS day", "laid out otherwise"),
        ("parts/part-0.csv", "a,b\n1,2\n", "SELECT 3 AS x, 4 AS y", "select the same"),
    ] {
        let format = Format::of_path(&folder.file(name, old)).unwrap();
        let (rows, target) = (session.sql(query).unwrap(), folder.path(name.split('/').next().unwrap()));
        assert_fails(rows.write().format(format).mode(SaveMode::Append).save(target), [cause]);
    }
}

#[test]
fn a_pattern_keeps_the_columns_of_the_folders_that_it_matches() {
    let folder = Folder::new();
    folder.file("rows/zip=12/part-0.csv", "a\n1\n");
    assert_eq!(session().read_csv(folder.path("rows/zip=1*")).unwrap().columns(), ["a", "zip"]);
}

#[test]
fn a_wide_parquet_file_reads_back_whole() {
    let (session, folder) = (session(), Folder::new());
    let wide = session
        .from_columns((0..300).map(|nth| (format!("c{nth}"), column((0..9000).map(|row| row * 300 + nth)))))
        .unwrap();
    wide.write_parquet(folder.path("wide.parquet")).unwrap();
    assert!(rows(&session.read_parquet(folder.path("wide.parquet")).unwrap()).columns() == rows(&wide).columns());
}
