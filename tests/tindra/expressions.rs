//! Functions, conditions and windows.

use tindra::expr::*;
use tindra::prelude::*;

use crate::support::*;

/// The values of an expression as text, with `-` for null.
#[track_caller]
fn shown(frame: &DataFrame, value: Expr) -> String {
    let computed = frame.with_column("out", value).unwrap().sort(["n"]).unwrap();
    values::<Option<String>>(&computed, "out")
        .into_iter()
        .map(|text| text.unwrap_or("-".into()))
        .collect::<Vec<_>>()
        .join("|")
}

#[test]
fn functions_mean_what_they_do_in_sql() {
    let row = frame([
        ("n", column([-3])),
        ("x", column([2.25])),
        ("A.b", texts([" Ab1 "])),
        ("day", texts(["2024-01-31"])),
        ("none", column([None::<i64>])),
    ]);
    let (day, text) = (|| col("day").cast(DataType::Date32), || trim("A.b"));
    let cases = [
        (abs("n"), "3"),
        (ceil("x") - floor("x"), "1"),
        (round("x", 1), "2.3"),
        (sqrt("x") * exp(lit(0)) + pow("x", 2), "6.5625"),
        (coalesce([log("n"), log10(lit(100))]), "2.0"),
        (isnan("x"), "false"),
        (concat([lower(text()), upper(text())]), "ab1AB1"),
        (length("A.b"), "5"),
        (substring(text(), -2, 1), "b"),
        (contains("A.b", "b1") & startswith(text(), "A") & endswith(text(), "1"), "true"),
        (regexp_replace(text(), "[a-zA-Z]", "_"), "__1"),
        (regexp_extract(text(), "(b)(\\d)", 2), "1"),
        (year(day()) + quarter(day()) + month(day()) + dayofmonth(day()), "2057"),
        (dayofweek(day()), "4"),
        (hour(expr("TIMESTAMP '2024-01-31 15:00:00'")), "15"),
        (datediff(add_months(day(), 1), date_add(day(), 1)), "28"),
        (date_format(to_date(lit("5/2/2024"), "d/M/yyyy"), "d 'of' MMMM"), "5 of February"),
        (greatest(["n", "none"]) + least([col("n"), lit(0)]), "-6"),
        (function("levenshtein", [text(), lit("Ab")]), "1"),
        (col("n").is_in([1, -3]) & col("x").between(2, 2.25), "true"),
    ];
    let wrong = cases
        .into_iter()
        .map(|(value, expected)| (value.to_string(), shown(&row, value), expected))
        .filter(|case| case.1 != case.2);
    assert_eq!(wrong.collect::<Vec<_>>(), []);
    assert_fails(row.select([function("abs(1) + abs", [col("n")])]), ["not the name of a function"]);
    assert_fails(row.select([function("levenstein", [col("n")])]), ["levenshtein"]);
    assert_eq!(
        row.select_expr(["n * 2 AS twice", "X"]).unwrap().filter("twice < 0").unwrap().columns(),
        ["twice", "X"]
    );
}

#[test]
fn a_chain_of_conditions_takes_the_first_that_holds() {
    for numbers in layouts([("n", column([None, Some(0), Some(4), Some(9)]))]) {
        let size = || when(col("n").gt(5), "large").when(col("n").gt(0), "small");
        assert_eq!(shown(&numbers, size().end()), "-|-|small|large");
        assert_eq!(shown(&numbers, size().otherwise("none")), "none|none|small|large");
        assert_eq!(shown(&numbers, when(col("n").not_eq(0), lit(18) / col("n")).otherwise(0)), "0.0|0.0|4.5|2.0");
    }
}

#[test]
fn a_rust_function_applies_to_each_value() {
    for numbers in layouts([("n", column([None, Some(2), Some(3)]))]) {
        assert_eq!(shown(&numbers, udf("n", |n: i64| "x".repeat(n as usize))), "-|xx|xxx");
        assert_eq!(
            shown(&numbers, udf("n", |n: Option<f64>| n.is_none()) | udf("n", |n: Option<f64>| n == Some(3.0))),
            "true|false|true"
        );
        assert_eq!(shown(&numbers, size(udf("n", |n: i64| vec![0.0; n as usize]))), "-|2|3");
        let fussy = udf("n", |n: i64| if n == 3 { panic!("no threes") } else { n });
        assert_fails(numbers.select([fussy]).unwrap().collect(), ["udf(n) panicked", "no threes"]);
    }
}

#[test]
fn window_functions_see_their_rows() {
    for sales in layouts([("n", column(0..5)), ("shop", texts("aaabb".chars())), ("sold", column([5, 5, 7, 1, 2]))]) {
        let shop = Window::new().partition_by(["shop"]);
        let (by_sold, by_day) = (shop.clone().order_by(["sold"]), shop.clone().order_by(["n"]));
        assert_eq!(shown(&sales, col("sold") - min("sold").over(&shop)), "0|0|2|0|1");
        assert_eq!(shown(&sales, sum("sold").over(&by_sold)), "10|10|17|1|3");
        assert_eq!(shown(&sales, avg("sold").over(&by_day.clone().rows_between(-1, 0))), "5.0|5.0|6.0|1.0|1.5");
        assert_eq!(
            shown(&sales, count_rows().over(&by_day.clone().rows_between(1, Window::UNBOUNDED_FOLLOWING))),
            "2|1|0|1|0"
        );
        assert_eq!(shown(&sales, rank().over(&by_sold) * 10 + dense_rank().over(&by_sold)), "11|11|32|11|22");
        assert_eq!(shown(&sales, row_number().over(&Window::new().order_by([col("n").desc()]))), "5|4|3|2|1");
        assert_eq!(shown(&sales, coalesce([lag("sold", 2).over(&by_day), lead("sold", 1).over(&by_day)])), "5|7|5|2|-");
        assert_fails(sales.select([col("sold").over(&shop)]), ["neither an aggregate"]);
        assert_fails(sales.select([sum("sold").over(&shop.rows_between(1, 0))]), ["between 1 and 0"]);
    }
}

#[test]
fn a_long_chain_of_columns_plans_and_runs() {
    let start = frame([("c0", column([0]))]);
    let add = |frame: DataFrame, step: usize| {
        frame.with_column(&format!("c{}", step + 1), col(format!("c{step}")) + 1).unwrap()
    };
    assert_eq!(values::<i64>(&(0..200).fold(start.clone(), add), "c200"), [200]);
    let double = |frame: DataFrame, _| frame.with_column("c0", (col("c0") + col("c0")) / 2 + 1).unwrap();
    assert_eq!(values::<f64>(&(0..200).fold(start, double), "c0"), [200.0]);
}

#[test]
fn nothing_is_computed_for_the_rows_that_are_left_out() {
    for rows in
        layouts([("n", column([1, 0, 2])), ("a", column([Some(4.0), None, Some(6.0)])), ("b", column([2.0; 3]))])
    {
        let top = rows.sort([col("n").desc()]).unwrap().limit(2).unwrap();
        for kept in [rows.filter("n > 0").unwrap(), top] {
            let shares =
                kept.select([col("n"), ((coalesce(["a", "b"]) + col("b")) / col("n")).alias("share")]).unwrap();
            assert_eq!(shares.collect().unwrap().iter().map(|batch| batch.num_rows()).sum::<usize>(), 2);
            assert_eq!(values::<f64>(&shares.sort(["n"]).unwrap(), "share"), [6.0, 4.0]);
            let vectors = VectorAssembler::new(["a", "b"], "v").transform(&kept).unwrap().select(["n", "v"]).unwrap();
            assert_eq!(vectors.collect().unwrap().iter().map(|batch| batch.num_rows()).sum::<usize>(), 2);
            assert_eq!(shown(&vectors, col("v").get_item(0)), "4.0|6.0");
        }
    }
}

#[test]
fn text_among_numbers_is_named_as_a_cause() {
    let folder = Folder::new();
    let prices = folder.read("prices.csv", "price\n9.5\n100\n20\n-\n").unwrap();
    assert_fails(prices.select([sum("price")]).and_then(|sum| sum.collect()), ["sum(Utf8)", "null_values"]);
    assert_fails(prices.filter("price > 5").and_then(|rows| rows.count()), ["null_values"]);
    assert_fails(folder.read("prices.csv.zip", "PK"), ["unpack"]);
}
