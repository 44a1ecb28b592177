//! Stacking, thinning, spreading and summarising rows.

use tindra::expr::{collect_list, median, variance};
use tindra::ndarray::array;
use tindra::prelude::*;

use crate::support::*;

fn sales() -> [DataFrame; 3] {
    layouts([
        ("shop", texts("babab".chars())),
        ("year", column([Some(2024), Some(2023), Some(2024), Some(2024), None])),
        ("sold", column([Some(1.0), Some(2.0), Some(6.0), None, Some(f64::NAN)])),
    ])
}

#[test]
fn unions_match_by_position_or_by_name() {
    let (ours, theirs) =
        (frame([("a", column([1])), ("b", column([2]))]), frame([("b", column([3.5])), ("a", column([4]))]));
    assert_eq!(rows(&ours.union(&theirs).unwrap()), rows(&frame([("a", column([1.0, 3.5])), ("b", column([2, 4]))])));
    assert_eq!(
        rows(&ours.union_by_name(&theirs, false).unwrap()),
        rows(&frame([("a", column([1, 4])), ("b", column([2.0, 3.5]))]))
    );
    let other = frame([("c", texts(["x"])), ("a", column([5]))]);
    let padded =
        frame([("a", column([1, 5])), ("b", column([Some(2), None])), ("c", column([None, Some("x".to_owned())]))]);
    assert_eq!(rows(&ours.union_by_name(&other, true).unwrap()), rows(&padded));
    assert_fails(ours.union_by_name(&other, false), ["no column \"c\""]);
    assert_fails(ours.union(&other), ["\"a\"", "cast"]);
    assert_fails(ours.union(&padded), ["as many columns"]);
    assert_eq!(values::<i64>(&ours.union(&ours).unwrap().with_row_index("row").unwrap(), "row"), [0, 1]);
}

#[test]
fn duplicates_are_dropped() {
    for sales in sales() {
        assert_eq!(sales.select(["shop", "year"]).unwrap().distinct().unwrap().count().unwrap(), 4);
        assert_eq!(rows(&sales.drop_duplicates(["shop"]).unwrap()), sales.take(2).unwrap());
    }
}

#[test]
fn samples_repeat_and_have_about_their_size() {
    let drawn = layouts([("n", column(0..4000)), ("odd", column((0..4000).map(|n| n % 2)))]).map(|numbers| {
        assert_fails(numbers.sample(1.5, 1), ["fraction", "1.5"]);
        (
            values::<i64>(&numbers.sample(0.25, 1).unwrap(), "n"),
            values::<i64>(&numbers.sample_by("odd", [(0, 1.0), (1, 0.1)], 1).unwrap(), "odd"),
        )
    });
    assert!(drawn.iter().all(|other| *other == drawn[0]) && (900..1100).contains(&drawn[0].0.len()));
    let odd: i64 = drawn[0].1.iter().sum();
    assert!((150..250).contains(&odd) && drawn[0].1.len() as i64 - odd == 2000);
}

#[test]
fn a_pivot_spreads_values_over_columns() {
    for sales in sales() {
        let counts = sales.group_by(["shop"]).pivot("year").count().unwrap().sort(["shop"]).unwrap();
        let expected = [
            ("shop", texts(["a", "b"])),
            ("null", column([None, Some(1)])),
            ("2023", column([Some(1), None])),
            ("2024", column([1, 2])),
        ];
        assert_eq!(rows(&counts), rows(&frame(expected)));
        let several = sales.group_by(["shop"]).pivot_on("year", [2024]).agg([
            median("sold").alias("mid"),
            variance("sold"),
            collect_list("sold"),
        ]);
        let several = several.unwrap().sort(["shop"]).unwrap();
        assert_eq!(several.columns(), ["shop", "2024_mid", "2024_variance(sold)", "2024_collect_list(sold)"]);
        assert_eq!(
            [1, 2].map(|at| values::<Option<f64>>(&several, &several.columns()[at])),
            [[None, Some(3.5)], [None, Some(12.5)]]
        );
    }
}

#[test]
fn lists_explode_into_rows() {
    for lists in layouts([("n", column(0..3)), ("list", column([Some(vec![1.0, 2.0]), Some(vec![]), None]))]) {
        assert_eq!(
            rows(&lists.explode("list").unwrap()),
            rows(&frame([("n", column([0, 0])), ("list", column([1.0, 2.0]))]))
        );
        assert_eq!(
            values::<Option<f64>>(&lists.explode_outer("list").unwrap(), "list"),
            [Some(1.0), Some(2.0), None, None]
        );
        assert_fails(lists.explode_outer("n"), ["\"n\"", "lists"]);
    }
}

#[test]
fn joins_take_any_condition() {
    let numbers = frame([("n", column([1, 2, 3]))]);
    let pairs = numbers.join_where(&numbers, "n < n_right", JoinType::Left).unwrap().sort(["n", "n_right"]).unwrap();
    assert_eq!(values::<Option<i64>>(&pairs, "n_right"), [Some(2), Some(3), Some(3), None]);
    let triples = pairs.cross_join(&pairs).unwrap();
    assert_eq!((triples.count().unwrap(), triples.columns().len()), (16, 4));
}

#[test]
fn nulls_and_nan_are_filled() {
    for sales in sales() {
        let filled = sales.fill_nulls(0).unwrap();
        assert_eq!((filled.schema(), values::<f64>(&filled, "sold")), (sales.schema(), vec![1.0, 2.0, 6.0, 0.0, 0.0]));
        assert_eq!(values::<f64>(&sales.fill_nulls_in(["year"], 0.5).unwrap(), "year")[4], 0.5);
        assert_eq!(rows(&sales.fill_nulls("none").unwrap()), rows(&sales));
    }
}

#[test]
fn columns_are_summarised() {
    for sales in sales() {
        let summary = sales.summary().unwrap();
        assert_eq!(
            values::<String>(&summary, "summary"),
            ["count", "mean", "stddev", "min", "25%", "50%", "75%", "max"]
        );
        assert_close(&values::<f64>(&summary, "sold"), &[3.0, 3.0, 7f64.sqrt(), 1.0, 1.0, 2.0, 6.0, 6.0], 1e-12);
        assert_eq!(
            values::<Option<String>>(&sales.describe().unwrap(), "shop").into_iter().flatten().collect::<Vec<_>>(),
            ["5", "a", "b"]
        );
        assert_eq!(sales.quantiles("year", &[0.0, 0.25, 0.26]).unwrap(), [2023.0, 2023.0, 2024.0]);
        assert_close(&[sales.corr("year", "sold").unwrap()], &[1.0 / (14.0f64 * 2.0 / 3.0).sqrt()], 1e-12);
        let late = sales.with_column("year", col("year") * 1000 + 1_700_000_000_000i64).unwrap();
        assert_close(&[late.corr("year", "sold").unwrap()], &[sales.corr("year", "sold").unwrap()], 1e-6);
        let empty = sales.filter(lit(false)).unwrap();
        assert_eq!(values::<Option<f64>>(&empty.describe().unwrap(), "sold"), [Some(0.0), None, None, None, None]);
        assert_fails(empty.corr("year", "sold"), ["does not vary"]);
        assert_fails(empty.quantiles("sold", &[0.5]), ["no values"]);
    }
}

#[test]
fn matrices_and_vectors_become_columns_and_back() {
    let matrix = array![[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]];
    let columns = session().from_ndarray(matrix.view(), ["a", "b"]).unwrap();
    let vectors = VectorAssembler::new(["a", "b"], "v").transform(&columns).unwrap().select(["v"]).unwrap();
    assert_eq!(vectors.to_ndarray().unwrap(), matrix);
    assert_eq!(rows(&vectors.vector_to_columns("v", ["a", "b"]).unwrap().drop(["v"]).unwrap()), rows(&columns));
    assert_fails(vectors.vector_to_columns("v", ["a"]), ["length 2"]);
    assert_fails(session().from_ndarray(matrix.view(), ["a"]), ["2 columns"]);
}

#[test]
fn batches_are_computed_as_they_are_asked_for() {
    let session = session();
    let numbers = partitioned(&session, &table([("n", column(0..9))]), 4);
    assert_eq!(numbers.batches().unwrap().next().unwrap().unwrap().num_rows(), 3);
    assert_eq!(session.partitions_read(), 2);
    assert_eq!(numbers.first().unwrap(), Some(rows(&numbers).slice(0, 1)));
    assert_eq!(numbers.filter("n < 0").unwrap().first().unwrap(), None);
}
