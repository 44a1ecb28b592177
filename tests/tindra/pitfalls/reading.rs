use std::fmt::Write;

use tindra::prelude::*;

use crate::support::*;

#[test]
fn the_first_rows_do_not_decide_a_type() {
    let folder = Folder::new();
    let csv = folder.file("t.csv", format!("amount\n{}2.5\n", "1\n".repeat(5000)));
    assert_eq!(values::<f64>(&session().read_csv(&csv).unwrap(), "amount").iter().sum::<f64>(), 5002.5);
    assert_fails(
        session().read().column_type("amount", DataType::Int64).load(&csv),
        ["t.csv", "line 5002", "amount", "2.5"],
    );

    let json = folder.file("t.jsonl", format!("{}{{\"a\":2.5,\"b\":\"x\"}}\n", "{\"a\":1}\n".repeat(5000)));
    let records = session().read_json(&json).unwrap();
    assert_eq!(values::<f64>(&records, "a").iter().sum::<f64>(), 5002.5);
    assert_eq!(values::<Option<String>>(&records, "b").iter().filter(|b| b.is_none()).count(), 5000);
    assert_fails(
        session().read().column_type("a", DataType::Int64).load(&json),
        ["t.jsonl", "line 5001", "\"a\"", "2.5"],
    );
}

#[test]
fn a_late_value_retypes_the_partitions_before_it() {
    let folder = Folder::new();
    let filler = "x".repeat(1000);
    let late =
        folder.read("t.csv", format!("id,n,note\n{}A7,2.5,\n", format!("1.50,NA,{filler}\n").repeat(10_000))).unwrap();
    let ids = values::<String>(&late, "id");
    assert_eq!((ids.len(), ids[0].as_str(), ids[10_000].as_str()), (10_001, "1.50", "A7"));
    assert_eq!(values::<Option<f64>>(&late, "n").into_iter().flatten().collect::<Vec<_>>(), [2.5]);
}

#[test]
fn identifiers_that_look_like_numbers_keep_their_digits() {
    let (folder, text) = (Folder::new(), "zip,acct,n\n00420,18000000000000000001,0\n420,18000000000000000002,10\n");
    let accounts = folder.read("t.csv", text).unwrap();
    assert_eq!(accounts.schema().field(2).data_type(), &DataType::Int64);
    accounts.write_csv(folder.path("out.csv")).unwrap();
    assert_eq!(std::fs::read_to_string(folder.path("out.csv")).unwrap(), text);
    let json = folder.read("t.jsonl", "{\"acct\":1800000000000000000000001}\n{\"acct\":2}\n").unwrap();
    assert_eq!(values::<String>(&json, "acct"), ["1800000000000000000000001", "2"]);
    assert_eq!(
        Graph::from_edges(folder.read("e.csv", "src,dst\n007,7\n").unwrap()).unwrap().num_vertices().unwrap(),
        2
    );
}

#[test]
fn a_spelling_of_missing_is_null_except_in_text() {
    let folder = Folder::new();
    let path = folder.file("t.csv", "region,x\nNA,1\nEU,NA\nEU,\nEU,N/A\nEU,3\n");
    let sales = session().read_csv(&path).unwrap();
    assert_eq!(values::<Option<i64>>(&sales, "x"), [Some(1), None, None, None, Some(3)]);
    assert_eq!(values::<String>(&sales, "region")[0], "NA");
    let marked = session().read().options(ReadOptions::default().null_values(["NA", "N/A", "3"])).load(&path).unwrap();
    assert_eq!(
        (values::<Option<String>>(&marked, "region")[0].clone(), values::<Option<i64>>(&marked, "x")[4]),
        (None, None)
    );
    let stray = folder.read("t.csv", "x\n1\n2.5\nsee note\n4\n").unwrap();
    assert_fails(assembling(["x"]).fit(&stray), ["\"x\"", "\"see note\"", "line 4"]);
}

#[test]
fn line_breaks_in_quotes_survive_the_splitting_of_a_large_file() {
    let mut text = String::from("id,note,v\n");
    (1..=1_000_000).for_each(|id| writeln!(text, "{id},\"top\n7,mid,7\nend\",1").unwrap());
    let notes =
        Folder::new().read("t.csv", text).unwrap().group_by(["note"]).agg([count_rows(), sum("v"), max("id")]).unwrap();
    let expected = [1_000_000, 1_000_000, 1_000_000].map(|number| column([number]));
    assert_eq!(rows(&notes).columns(), [&[texts(["top\n7,mid,7\nend"])], &expected[..]].concat());
}

#[test]
fn names_are_literal() {
    let flowers = Folder::new().read("t.csv", "Petal.Width,Net Pay,x,X,kind\n1,2,3,4,temp.\n").unwrap();
    let model = assembling(["Petal.Width", "Net Pay", "x", "X"])
        .stage(StringIndexer::new("kind", "Kind.Index"))
        .fit(&flowers)
        .unwrap();
    let output = model.transform(&flowers).unwrap();
    assert_eq!(values::<Vec<f64>>(&output, "features"), [[1.0, 2.0, 3.0, 4.0]]);
    assert_eq!((values::<i64>(&output, "X"), values::<f64>(&output, "Kind.Index")), (vec![4], vec![0.0]));
    assert_fails(flowers.select(["petal.width"]), ["\"Petal.Width\""]);
}

#[test]
fn any_suffix_reads_as_the_format_asked_for() {
    let folder = Folder::new();
    for name in ["data.txt", "export"] {
        assert_eq!(session().read_csv(folder.file(name, "x,y\n1,2\n")).unwrap().count().unwrap(), 1);
    }
    assert_fails(session().read_csv(folder.path("absent.csv")), ["absent.csv"]);
    assert_fails(session().read_csv(folder.path("*.csv")), ["*.csv", "no file"]);
}

#[test]
fn writing_over_the_input_is_safe() {
    let folder = Folder::new();
    let path = folder.file("t.csv", "x\n1\n2\n3\n");
    let numbers = Session::builder().memory_limit(0).build().unwrap().read_csv(&path).unwrap();
    let overwrite = |frame: Result<DataFrame>| frame?.write().mode(SaveMode::Overwrite).save(folder.path("./t.csv"));
    assert_fails(overwrite(numbers.select([lit(1) / (col("x") - 3)])), ["division by zero"]);
    assert_eq!((std::fs::read_to_string(&path).unwrap().as_str(), folder.entries()), ("x\n1\n2\n3\n", 1));
    overwrite(numbers.filter(col("x").gt(1))).unwrap();
    assert_eq!((std::fs::read_to_string(&path).unwrap().as_str(), folder.entries()), ("x\n2\n3\n", 1));
}
