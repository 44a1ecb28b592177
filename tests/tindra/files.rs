//! Reading and writing, and files as people save them.

use tindra::prelude::*;

use crate::support::*;

const CLEAN: &str = "name,amount,day,ok\nZoë,1234.5,2024-01-31,true\n\"b, \"\"c\"\"\",,2024-02-01,false\n";

#[test]
fn a_file_as_people_save_it_reads_like_the_clean_one() {
    let folder = Folder::new();
    let clean = rows(&folder.read("clean.csv", CLEAN).unwrap());
    let types: Vec<_> = clean.columns().iter().map(|column| column.data_type().clone()).collect();
    assert_eq!(types, [DataType::Utf8, DataType::Float64, DataType::Date32, DataType::Boolean]);
    let body = |separator: &str| CLEAN.replace(", ", "\0").replace(',', separator).replace('\0', ", ");
    let utf16: Vec<u8> = "\u{feff}".encode_utf16().chain(CLEAN.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let variants = [
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n,,,\n"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.trim_end().into(),
        body("\t"),
        body("|"),
        body(", "),
        body(";").replace("1234.5", "1234,5"),
        body(";").replace("1234.5", "1.234,5"),
        CLEAN.replace("1234.5", "\"1,234.5\""),
        CLEAN.replace(",,", ",n/a,").replace("true", "TRUE").replace("false", "False"),
        format!("Sales report\n\n{CLEAN}"),
        format!("Sales report,,,\nExported on 2 Jan,,,\n{CLEAN}"),
        CLEAN.replace("2024-01-31", "31/01/2024").replace("2024-02-01", "01/02/2024"),
        CLEAN.replace("2024-01-31", "1/31/2024").replace("2024-02-01", "2/1/2024"),
        CLEAN.replace("2024-01-31", "31.01.2024").replace("2024-02-01", "1.2.2024"),
        CLEAN.replace("2024-01-31", "31 Jan 2024").replace("2024-02-01", "\"February 1, 2024\""),
    ];
    for variant in variants.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(
            rows(&folder.read("variant.CSV", &variant).unwrap()),
            clean,
            "{}",
            String::from_utf8_lossy(&variant)
        );
    }
}

#[test]
fn what_is_ambiguous_or_broken_names_the_line_and_the_way_out() {
    let folder = Folder::new();
    assert_fails(
        folder.read("t.csv", "d,x\n01/01/2024,1\n03/04/2024,2\n"),
        ["t.csv, line 3", "03/04/2024", "day_first"],
    );
    assert_fails(folder.read("t.csv", "n,x\n\"1,234\",1\n"), ["line 2", "1,234", "decimal_comma"]);
    assert_fails(folder.read("t.csv", "id,tags\n1,3\n2,\"10,11\"\n"), ["line 3", "10,11", "decimal_comma"]);
    assert_fails(folder.read("t.csv", "comment\nGreat, thanks\nBad, sorry\nok, 5\n"), ["line 2", "2 cells"]);
    assert_fails(folder.read("t.csv", "x,y\nr1,a,b\nr2,1,2\n"), ["line 2", "3 cells"]);
    assert_fails(folder.read("t.csv", "a,b\n1,2\n\n1,2,3\n"), ["line 4", "3 cells"]);
    assert_fails(folder.read("t.csv", "a,b\n1,2\n1,2\nTotal\n"), ["line 4", "pad_short_rows"]);
    assert_fails(folder.read("t.csv", "a,b\n1,2\n\"x,2\n3,4\n"), ["line 3", "never closes"]);
    assert_fails(folder.read("t.csv", "a,b\n\"x,2\n3,\"y\"\n"), ["line 2", "quote"]);
    assert_fails(folder.read("t.csv", b"a,b\nx,1\ncaf\xE9,2\n"), ["line 3", "encoding"]);
    assert_fails(folder.read("t.csv", "1,2\n3,4\n"), ["line 1", "header"]);
    assert_fails(folder.read("t.csv", "a,a\n3,4\n"), ["two columns", "\"a\""]);
    assert_fails(folder.read("t.csv", ""), ["empty"]);
    assert_fails(folder.read("t.jsonl", "{\"a\":1}\n{\"a\":[1]}\n"), ["line 2", "lists"]);
    assert_fails(folder.read("t.jsonl", "{\"a\":1}\n\n{\"a\":}\n"), ["line 3"]);
    assert_fails(folder.read("t.jsonl", format!("{{\"a\":{}", "[".repeat(100_000))), ["line 1", "nested"]);
    assert_fails(folder.read("t.parquet", "not parquet at all"), ["t.parquet", "Parquet"]);
}

#[test]
fn options_settle_what_the_file_cannot() {
    let folder = Folder::new();
    let read = |contents: &[u8], options: ReadOptions| {
        session().read().options(options).load(folder.file("t.csv", contents)).unwrap()
    };
    let options = ReadOptions::default;
    assert_eq!(values::<String>(&read(b"d\n03/04/2024\n", options().day_first(true)), "d"), ["2024-04-03"]);
    assert_eq!(values::<String>(&read(b"d\n03/04/2024\n", options().day_first(false)), "d"), ["2024-03-04"]);
    assert_eq!(values::<f64>(&read(b"n\n\"1,234\"\n", options().decimal_comma(true)), "n"), [1.234]);
    assert_eq!(values::<f64>(&read(b"n\n\"1,234\"\n", options().decimal_comma(false)), "n"), [1234.0]);
    assert_eq!(values::<i64>(&read(b"1:2\n3:4\n", options().header(false).delimiter(":")), "_c1"), [2, 4]);
    assert_eq!(
        values::<String>(&read(b"x,y\na\ncaf\xE9\n", options().skip_lines(1).encoding("latin1")), "a"),
        ["café"]
    );
    assert_eq!(values::<Option<i64>>(&read(b"a,b\n1,2\n3\n", options().pad_short_rows(true)), "b"), [Some(2), None]);
    assert_fails(
        session().read().options(options().header(true)).load(folder.file("t.jsonl", "{}")),
        ["header", "does not apply"],
    );
}

#[test]
fn empty_quotes_are_null_where_every_cell_is_quoted() {
    let people = Folder::new().read("t.csv", "\"name\",\"n\"\n\"\",\"1\"\n\"bob\",\"\"\n").unwrap();
    assert_eq!(
        rows(&people),
        rows(&frame([("name", column([None, Some("bob".to_owned())])), ("n", column([Some(1), None]))]))
    );
}

#[test]
fn a_quote_inside_a_cell_is_a_character() {
    let disks = Folder::new().read("t.csv", "item,n\n5\" disk,1\n\"Bud\" Smith,2\n3\" disk,3\n").unwrap();
    assert_eq!(values::<String>(&disks, "item"), ["5\" disk", "\"Bud\" Smith", "3\" disk"]);
}

#[test]
fn every_format_keeps_every_value() {
    let notes = [Some(""), None, Some(" padded "), Some("a,b;\"c\"\r\nd"), Some("NA"), None];
    let original = frame([
        ("Note, quoted", column(notes.map(|note| note.map(String::from)))),
        ("x", column([Some(0.1 + 0.2), Some(f64::NAN), Some(f64::NEG_INFINITY), Some(5e-324), Some(1e300), None])),
        ("n", column([Some(i64::MIN), Some(i64::MAX), None, Some(0), Some(-1), None])),
        ("ok", column([Some(true), Some(false), None, None, None, None])),
    ]);
    let folder = Folder::new();
    for name in ["t.csv", "t.tsv", "t.csv.gz", "t.jsonl", "t.jsonl.zst", "t.parquet"] {
        original.write().save(folder.path(name)).unwrap();
        for limit in [0, 1 << 30] {
            let session = Session::builder().memory_limit(limit).build().unwrap();
            let read = session.read().load(folder.path(name)).unwrap();
            assert_eq!((rows(&read), read.count().unwrap()), (rows(&original), 6), "{name}");
        }
        assert_fails(original.write().save(folder.path(name)), [name, "exists", "overwrite"]);
    }
}

#[test]
fn vectors_and_categories_survive_parquet() {
    let (session, folder) = (session(), Folder::new());
    let stages = Pipeline::new()
        .stage(StringIndexer::new("island", "site"))
        .stage(VectorAssembler::new(["site", "year"], "features"));
    let prepared = stages.fit(&penguins(&session)).unwrap().transform(&penguins(&session)).unwrap();
    prepared.write_parquet(folder.path("t.parquet")).unwrap();
    let fit =
        |frame: &DataFrame| DecisionTreeRegressor::new().label_col("body_mass_g").fit(frame).unwrap().attributes();
    assert_eq!(fit(&session.read_parquet(folder.path("t.parquet")).unwrap()), fit(&prepared));
    assert_eq!(fit(&prepared)["feature_names"], tindra::serde_json::json!(["site", "year"]));
}

#[test]
fn files_in_a_folder_are_matched_by_column_name() {
    let folder = Folder::new();
    folder.file("sales/year=2023/a.csv", "id,x\n1,2\n");
    folder.file("sales/year=2024/b.csv", "x,id,note\n2.5,007,hi\n");
    folder.file("sales/_SUCCESS", "");
    let sales = session().read().load(folder.path("sales")).unwrap();
    assert_eq!(values::<String>(&sales, "id"), ["1", "007"]);
    assert_eq!(values::<f64>(&sales, "x"), [2.0, 2.5]);
    assert_eq!(values::<Option<String>>(&sales, "note"), [None, Some("hi".into())]);
    assert_eq!(values::<i64>(&sales, "year"), [2023, 2024]);
    assert_eq!(session().read_csv(folder.path("sales/*/b*.csv")).unwrap().count().unwrap(), 1);
}

#[test]
fn an_edge_list_may_have_comments_and_any_white_space() {
    let folder = Folder::new();
    let path = folder.file("edges.txt", "# Directed graph\n# FromNodeId\tToNodeId\n1\t2 0.5\r\n\n  30   4\t1 \n% end");
    let edges = session().read().format(Format::EdgeList).load(path).unwrap();
    assert_eq!(
        rows(&edges),
        rows(&frame([("src", column([1, 30])), ("dst", column([2, 4])), ("weight", column([0.5, 1.0]))]))
    );
}

#[test]
fn the_header_of_an_edge_list_names_its_columns() {
    let folder = Folder::new();
    let read = |text: &str| session().read().format(Format::EdgeList).load(folder.file("edges.txt", text));
    assert_eq!(read("dst src year\n1 2 2020\n").unwrap().columns(), ["dst", "src", "year"]);
    assert_eq!(read("u v time weight\n1 2 100 5\n").unwrap().columns(), ["src", "dst", "time", "weight"]);
    assert_eq!(values::<String>(&read("Source Target\na b\n").unwrap(), "dst"), ["b"]);
    assert_fails(read("src,dst\n1,2\n"), ["format to csv"]);
}

#[test]
fn a_delimiter_after_each_row_does_not_make_the_header_a_title() {
    let people = Folder::new().read("t.csv", "name,city\nann,Paris,\nbob,Rome,\ncy,7,\n").unwrap();
    assert_eq!(values::<String>(&people, "city"), ["Paris", "Rome", "7"]);
}

#[test]
fn a_file_that_changes_under_a_frame_is_an_error() {
    let folder = Folder::new();
    let numbers = folder.read("t.jsonl", "{\"a\":1}\n").unwrap();
    folder.file("t.jsonl", "{\"a\":1}\n{\"a\":2}\n");
    assert_fails(numbers.collect(), ["t.jsonl", "changed"]);
}
