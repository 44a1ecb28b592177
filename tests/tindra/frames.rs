//! DataFrame transformations.

use tindra::prelude::*;

use crate::support::*;

fn people() -> [DataFrame; 3] {
    layouts([
        ("name", texts(["ann", "bob", "cy", "di"])),
        ("team", column([Some(1), Some(2), Some(1), None])),
        ("Net.Pay", column([Some(7.0), None, Some(2.0), Some(f64::NAN)])),
    ])
}

#[test]
fn columns_are_selected_added_replaced_renamed_and_dropped() {
    for people in people() {
        let changed =
            people.with_column("team", col("team") * 10).unwrap().with_column("half", col("team") / 4).unwrap();
        let changed = changed.with_column_renamed("name", "Name").unwrap().drop(["Net.Pay"]).unwrap();
        assert_eq!(changed.columns(), ["Name", "team", "half"]);
        assert_eq!(values::<Option<f64>>(&changed, "half"), [Some(2.5), Some(5.0), Some(2.5), None]);
        let selected = people.select([col("name"), expr("team + 1 AS next"), -col("team")]).unwrap();
        assert_eq!(selected.columns(), ["name", "next", "(- team)"]);
        assert_fails(people.select(["Name"]), ["\"Name\"", "did you mean \"name\""]);
        assert_fails(people.select(["name", "name"]), ["two columns"]);
        assert_fails(people.with_column_renamed("nope", "x"), ["nope"]);
        assert_fails(people.drop(["nope"]), ["nope"]);
    }
}

#[test]
fn rows_are_filtered_and_sorted_as_in_spark() {
    for people in people() {
        let names = |frame: Result<DataFrame>| values::<String>(&frame.unwrap(), "name").join(" ");
        assert_eq!(names(people.filter(col("team").eq(1) & !col("name").eq("cy"))), "ann");
        assert_eq!(names(people.filter(expr("`Net.Pay` < 5 OR team = 2"))), "bob cy");
        assert_eq!(names(people.drop_nulls()), "ann cy");
        assert_eq!(names(people.drop_nulls_in(["team"])), "ann bob cy");
        assert_eq!(names(people.sort(["team", "name"])), "di ann cy bob");
        assert_eq!(names(people.sort([col("team").desc(), col("name").desc()])), "bob cy ann di");
        assert_eq!(names(people.sort([col("team").nulls_last(), col("name")]).unwrap().limit(3)), "ann cy bob");
        assert_eq!(names(people.sort([col("name").desc()]).unwrap().cache().with_row_index("i")), "di cy bob ann");
        assert_eq!(names(people.limit(3)), "ann bob cy");
        assert_fails(people.filter(col("team")), ["true or false"]);
    }
}

#[test]
fn groups_are_aggregated() {
    for people in people() {
        let by_team =
            people.group_by(["team"]).agg([count_rows(), (sum("team") + 1).alias("s"), max("name"), avg("Net.Pay")]);
        let by_team = by_team.unwrap().sort(["team"]).unwrap();
        assert_eq!(values::<i64>(&by_team, "count"), [1, 2, 1]);
        assert_eq!(values::<Option<i64>>(&by_team, "s"), [None, Some(3), Some(3)]);
        assert_eq!(values::<String>(&by_team, "max(name)"), ["di", "cy", "bob"]);
        assert_eq!(values::<Option<f64>>(&by_team, "avg(Net.Pay)")[1..], [Some(4.5), None]);
        assert_eq!(values::<i64>(&people.select([count_distinct("team").alias("n")]).unwrap(), "n"), [2]);
        assert_fails(people.group_by(["team"]).agg([col("name")]), ["not an aggregate"]);
    }
}

#[test]
fn every_kind_of_join_keeps_its_rows() {
    let teams = frame([("team", column([Some(1), Some(3), None])), ("name", texts(["red", "blue", "none"]))]);
    for people in people() {
        let keys =
            |how| values::<Option<i64>>(&people.join(&teams, ["team"], how).unwrap().sort(["team"]).unwrap(), "team");
        assert_eq!(keys(JoinType::Inner), [Some(1), Some(1)]);
        assert_eq!(keys(JoinType::Left), [None, Some(1), Some(1), Some(2)]);
        assert_eq!(keys(JoinType::Right), [None, Some(1), Some(1), Some(3)]);
        assert_eq!(keys(JoinType::Full), [None, None, Some(1), Some(1), Some(2), Some(3)]);
        assert_eq!(keys(JoinType::Semi), [Some(1), Some(1)]);
        assert_eq!(keys(JoinType::Anti), [None, Some(2)]);
        let joined = people.join(&teams, ["team"], JoinType::Inner).unwrap();
        assert_eq!(joined.columns(), ["team", "name", "Net.Pay", "name_right"]);
        assert_eq!(joined.join(&teams, ["team"], JoinType::Inner).unwrap().count().unwrap(), 2);
    }
}

#[test]
fn arithmetic_neither_truncates_nor_wraps() {
    let numbers = frame([("a", column([7, i64::MAX])), ("zero", column([0, 0]))]);
    numbers.create_view("numbers");
    let sql = |query: &str| numbers.session().sql(query).unwrap();
    assert_eq!(values::<f64>(&sql("SELECT 7 / 2 AS x"), "x"), [3.5]);
    assert_fails(sql("SELECT a + 1 FROM numbers").collect(), ["verflow"]);
    assert_fails(sql("SELECT sum(a) FROM numbers").collect(), ["9223372036854775814"]);
    assert_fails(numbers.select([col("a") * 2]).unwrap().collect(), ["verflow"]);
    assert_fails(numbers.select([sum("a")]).unwrap().collect(), ["9223372036854775814"]);
    assert_fails(numbers.select([col("a") / col("zero")]).unwrap().collect(), ["division by zero"]);
    assert_eq!(values::<Option<f64>>(&sql("SELECT a / nullif(zero, 0) AS x FROM numbers"), "x"), [None, None]);
}

#[test]
fn sql_reads_views_and_changes_nothing() {
    let [people, ..] = people();
    people.create_view("people");
    let sql = |query: &str| people.session().sql(query);
    let teams =
        sql("SELECT team, count(*) AS n FROM people WHERE name <> \"bob\" GROUP BY team ORDER BY team").unwrap();
    assert_eq!(values::<i64>(&teams, "n"), [1, 2]);
    assert_fails(sql("SELECT wage FROM people"), ["wage"]);
    assert_fails(sql("SELEC 1"), ["SELEC"]);
    assert!(sql("CREATE TABLE t AS SELECT 1").is_err() && sql("COPY people TO 'out.csv'").is_err());
}

#[test]
fn a_table_shows_nulls_and_escapes_control_characters() {
    let notes = frame([("note", column([Some("a\n\u{1b}[2J".to_owned()), None, Some("unseen".into())]))]);
    let lines = [
        "+--------------+",
        "| note         |",
        "+--------------+",
        r"| a\n\u{1b}[2J |",
        "| null         |",
        "+--------------+",
    ];
    assert_eq!(notes.to_table(2).unwrap(), lines.join("\n") + "\nonly the first 2 rows are shown\n");
}

#[test]
fn explain_shows_the_columns_that_are_read() {
    let [people, ..] = people();
    let plan = people.filter(col("team").gt(1)).unwrap().select(["name"]).unwrap().explain().unwrap();
    assert!(plan.contains("Filter") && plan.contains("projection=[name, team]"), "{plan}");
}

#[test]
fn a_step_never_sees_the_rows_that_an_earlier_one_skips() {
    let indexer = StringIndexer::new("kind", "index").handle_invalid(HandleInvalid::Skip);
    let model = indexer.fit(&frame([("kind", texts(["a", "a", "b"]))])).unwrap();
    let indexed = model.transform(&frame([("kind", texts(["c", "b", "a"]))])).unwrap();
    assert_eq!(values::<String>(&indexed.filter(col("index").gt(0)).unwrap(), "kind"), ["b"]);
}

#[test]
fn the_same_change_made_twice_happens_twice() {
    let start = frame([("a", column([1])), ("b", column([10]))]);
    type Change = fn(&DataFrame) -> Result<DataFrame>;
    let changes: [(Change, i64); 5] = [
        (|frame| frame.with_column("a", col("a") + 1), 5),
        (|frame| frame.select([col("b").alias("a"), col("a").alias("b")]), 1),
        (|frame| frame.with_column("a", col("a") * 2)?.filter("b > 0")?.select(["b", "a"]), 16),
        (|frame| frame.with_column("c", col("a") + col("a"))?.drop(["a"])?.with_column_renamed("c", "a"), 16),
        (|frame| frame.with_column("a", udf("a", |a: i64| a + 2)), 9),
    ];
    for (change, expected) in changes {
        let changed = (0..4).fold(start.clone(), |frame, _| change(&frame).unwrap());
        assert_eq!(values::<i64>(&changed, "a"), [expected]);
        assert_eq!(changed.schema().field(0).metadata().len(), 0);
    }
    start.create_view("t");
    let nested =
        start.session().sql("SELECT a + 1 AS a FROM (SELECT a + 1 AS a FROM (SELECT a + 1 AS a FROM t))").unwrap();
    assert_eq!(values::<i64>(&nested, "a"), [4]);
}

#[test]
fn a_wide_frame_drops_its_nulls() {
    let wide = session()
        .from_columns((0..1000).map(|j| (format!("x{j}"), column([Some(1.0), (j != 500).then_some(2.0)]))))
        .unwrap();
    assert_eq!(wide.drop_nulls().unwrap().count().unwrap(), 1);
}
