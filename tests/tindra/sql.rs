//! Spark's meaning of SQL, beyond the conformance cases.

use tindra::prelude::*;

use crate::support::*;

fn with_posts() -> Session {
    let (session, folder) = (session(), Folder::new());
    let path = folder.file("t.jsonl", "{\"Id\":1,\"Tags\":[\"a\",\"b\"]}\n{\"Id\":2,\"Tags\":[]}\n");
    let posts = rows(&session.read_json(path).unwrap());
    session.from_batches(posts.schema(), [posts]).unwrap().create_view("Posts");
    session
}

#[test]
fn expressions_mean_what_they_do_in_spark() {
    let (session, mut faults) = (with_posts(), vec![]);
    for (expression, expected) in [
        ("7 div 2 + 1", "4"),
        ("8 div 2 div 2", "2"),
        ("id div 2 = 0 AND true", "true"),
        ("1 << 2 + 1", "8"),
        ("-8 >> 1", "-4"),
        ("12 >> 2 & 1", "1"),
        ("'a' || 2 * 3", "a6"),
        ("2D * 2", "4.0"),
        ("log(0)", "null"),
        ("LOG(2, 8)", "3.0"),
        ("log10(1000)", "3.0"),
        ("log2(-1)", "null"),
        ("log1p(0)", "0.0"),
        ("round(CAST(2.675 AS DOUBLE), 2)", "2.68"),
        ("bround(2.665, 2)", "2.66"),
        ("bround(2.6651, 2)", "2.67"),
        ("-7 div 2", "-3"),
        ("true IS DISTINCT FROM true AND false", "false"),
        ("false AND 1 IS DISTINCT FROM 2 AND true OR NULL IS NOT DISTINCT FROM NULL AND true", "true"),
        ("NOT 1 IS DISTINCT FROM 2 AND false", "false"),
        ("isnull(1) OR isnotnull(NULL)", "false"),
        ("locate('b', 'abc')", "2"),
        ("replace('aba', 'a')", "b"),
        ("regexp_replace('a1b22', '[0-9]+', '#')", "a#b#"),
        ("regexp_extract('a1b22', '([a-z])([0-9]{2})', 0)", "b22"),
        ("regexp_extract('a1b22', '([a-z])([0-9]{2})', 2)", "22"),
        ("regexp_extract('a1', '(z)')", ""),
        ("ucase(lcase('aB'))", "AB"),
        ("startswith('abc', 'a') AND endswith('abc', 'c')", "true"),
        ("dayofweek('2024-01-07')", "1"),
        ("dayofyear('2024-02-01') + day('2024-02-01')", "33"),
        ("date_sub('2024-03-01', 1)", "2024-02-29"),
        ("to_date('31/01/2024', 'dd/MM/yyyy')", "2024-01-31"),
        ("date_format('2024-01-05 15:04:00', \"EEE d MMM yy 'at' h:mm a\")", "Fri 5 Jan 24 at 3:04 PM"),
        ("from_unixtime(86400)", "1970-01-02 00:00:00"),
        ("unix_timestamp('1970-01-02 00:00:01')", "86401"),
        (r"regexp_extract('a12', '(\\d+)', 1) || length('a\tb') || 'it\'s'", "123it's"),
        (r"'a_b' LIKE 'a\\_b' AND 'axb' NOT LIKE 'a\\_b' AND 'ab' RLIKE '^a' AND 'ab' NOT RLIKE 'c'", "true"),
        ("regexp_replace('abc', '(b)', '$1x')", "abxc"),
        ("ltrim('x', 'xax') || rtrim('x', 'xax') || left('ab', -1) || right('ab', 1)", "axxab"),
        ("log1p(1e-20) * 1e20", "1.0"),
        ("sqrt(-1)", "NaN"),
        ("1.5D + 2Y", "3.5"),
        ("CAST(TIMESTAMP '1970-01-02 00:00:00' AS BIGINT) + CAST(id AS INT)", "86401"),
        ("unix_timestamp('1970-01-01 10', 'yyyy-MM-dd HH')", "36000"),
        ("to_date('2024-03', 'yyyy-MM')", "2024-03-01"),
        ("date_format(DATE '9999-12-31', 'yyyy')", "9999"),
        ("map(1, 'a', 2, 'b')[1] || element_at(sort_array(array('z', 'y')), 1) || array_position(tags, 'q')", "ay0"),
        ("tags[0]", "a"),
        ("get(tags, 2)", "null"),
        ("count_if(id = 1) + approx_count_distinct(id)", "2"),
        ("first(id) + last(id)", "2"),
        ("every(id = 1)", "true"),
    ] {
        let found = session
            .sql(&format!("SELECT {expression} AS x FROM posts WHERE id = 1"))
            .and_then(|frame| frame.values::<Option<String>>("x"));
        let found = found.map_or_else(|error| error.to_string(), |values| values[0].clone().unwrap_or("null".into()));
        faults.extend((found != expected).then(|| format!("{expression} is {found}, not {expected}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn windows_keep_their_direction_and_clauses() {
    let session = session();
    for (call, expected) in [
        ("lag(k) OVER (ORDER BY i)", "null 10 null"),
        (
            "count(*) OVER (ORDER BY date_add('2024-01-01', i * 20) RANGE BETWEEN INTERVAL 30 DAYS PRECEDING AND CURRENT ROW)",
            "1 2 2",
        ),
        ("nth_value(i, 2) OVER (ORDER BY i)", "null 2 2"),
        ("string_agg(CAST(i AS STRING), '') OVER (ORDER BY i)", "1 12 123"),
        ("array_join(array_agg(k) OVER (ORDER BY i), '+', 'null')", "10 10 10+30"),
        ("count(*) FILTER (WHERE k > 10) OVER ()", "1 1 1"),
        ("sum(i) FILTER (WHERE k > 0) OVER (ORDER BY i)", "1 1 4"),
        ("last_value(k) IGNORE NULLS OVER (ORDER BY i)", "10 10 30"),
        ("last(k, true) OVER (ORDER BY i)", "10 10 30"),
        ("last(k, FALSE) OVER (ORDER BY i)", "10 null 30"),
        ("lead(k) IGNORE NULLS OVER (ORDER BY i)", "30 30 null"),
        ("count(*) OVER (PARTITION BY abs(i - 2)) + count(*) OVER (PARTITION BY k)", "3 2 3"),
        ("(SELECT count(*) FROM range(7))", "7 7 7"),
        ("(SELECT array_join(array_agg(DISTINCT j), '+', 'null') FROM VALUES (1), (NULL), (1) u(j))", "1 1 1"),
    ] {
        // The rows arrive in the opposite order.
        let table = "(SELECT * FROM VALUES (1, 10), (2, NULL), (3, 30) t(i, k) ORDER BY i DESC LIMIT 3)";
        let query = format!("SELECT coalesce(CAST({call} AS STRING), 'null') AS c FROM {table} ORDER BY i");
        let found = session.sql(&query).and_then(|frame| frame.values::<String>("c"));
        assert_eq!(found.unwrap_or_else(|error| vec![error.to_string()]).join(" "), expected, "{call}");
    }
    assert_fails(session.sql("SELECT first(1, 2)"), ["first takes a value"]);
}

#[test]
fn names_ignore_case_and_results_keep_the_case_typed() {
    let session = with_posts();
    let query = "WITH Big AS (SELECT ID FROM POSTS) SELECT sum(ID) AS ID, max(b.id) + 1 FROM big B JOIN posts USING (id) ORDER BY id";
    assert_eq!(rows(&session.sql(query).unwrap()), rows(&frame([("ID", column([3])), ("max(b.id) + 1", column([3]))])));
    let twins = frame([("x", column([1])), ("X", column([2]))]);
    assert_eq!(values::<i64>(&twins.select([expr("X - x AS d")]).unwrap(), "d"), [1]);
    assert_fails(session.sql("SELECT * FROM post"), ["no table \"post\"", "did you mean \"Posts\""]);
}

#[test]
fn a_lateral_view_may_be_qualified() {
    let tags = with_posts()
        .sql("SELECT p.id, t.tag FROM posts p LATERAL VIEW explode(tags) t AS tag WHERE t.tag > 'a'")
        .unwrap();
    assert_eq!(rows(&tags), rows(&frame([("id", column([1])), ("tag", texts(["b"]))])));
}

#[test]
fn explain_and_refusals() {
    let session = with_posts();
    assert!(
        values::<String>(&session.sql("EXPLAIN SELECT id FROM posts;").unwrap(), "plan")
            .concat()
            .contains("projection=[Id]")
    );
    for grouping in ["id WITH ROLLUP", "id WITH CUBE", "id GROUPING SETS ((id), ())"] {
        assert_eq!(
            session.sql(&format!("SELECT id, count(*) FROM posts GROUP BY {grouping}")).unwrap().count().unwrap(),
            3
        );
    }
    for tail in ["TABLESAMPLE (0 PERCENT)", "SORT BY id", "EXCEPT ALL SELECT 1", "INTERSECT ALL SELECT 1"] {
        assert_fails(session.sql(&format!("SELECT id FROM posts {tail}")), ["not supported"]);
    }
    assert_fails(session.sql("SELECT 1; SELECT 2"), ["EOF"]);
    assert_fails(session.sql("SELECT date_format(now(), 'GGG')"), ["GGG", "not supported"]);
    assert_fails(session.sql(&format!("SELECT {}1{}", "(".repeat(10_000), ")".repeat(10_000))), ["recursion limit"]);
    assert_fails(session.sql(&format!("SELECT {}1{}", "log(".repeat(20), ")".repeat(20))), ["nested too deeply"]);
}

#[test]
fn a_union_may_repeat_a_column_and_a_subquery_is_no_column() {
    let session = with_posts();
    let union = session.sql("SELECT 1 AS a, 2 AS b UNION ALL SELECT 0, 0 UNION ALL (SELECT id, id FROM posts)");
    assert_eq!(union.unwrap().count().unwrap(), 4);
    let selected = session.sql("SELECT id IN (SELECT id FROM posts) AS x FROM posts");
    assert_fails(selected.and_then(|frame| frame.collect()), ["IN or EXISTS", "WHERE"]);
}
