//! Spark's functions that DataFusion lacks or means otherwise, in terms of those that it has.

/// Functions that only have another name. These may be aggregates, with a filter or a window.
pub(super) const ALIASES: &[(&str, &str)] = &[
    ("any", "bool_or"),
    ("approx_count_distinct", "approx_distinct"),
    ("ceiling", "ceil"),
    ("endswith", "ends_with"),
    ("every", "bool_and"),
    ("explode", "unnest"),
    ("first", "first_value"),
    ("last", "last_value"),
    ("lcase", "lower"),
    ("percentile", "percentile_cont"),
    ("sign", "signum"),
    ("some", "bool_or"),
    ("startswith", "starts_with"),
    ("std", "stddev"),
    ("ucase", "upper"),
    ("variance", "var_samp"),
];

/// Aggregates that must not work in the integers of their first argument.
pub(super) const IN_DOUBLES: &[&str] = &["median", "percentile"];

/// Functions whose second argument is a date pattern.
pub(super) const WITH_PATTERN: &[&str] = &["date_format", "from_unixtime", "to_date", "to_timestamp", "unix_timestamp"];

/// The expression for a call with this many arguments, in which `$1` stands for the first.
pub(super) fn template(name: &str, arguments: usize) -> Option<&'static str> {
    Some(match (name, arguments) {
        ("ln" | "log", 1) => "CASE WHEN $1 > 0 THEN ln(CAST($1 AS DOUBLE)) END",
        ("log", 2) => "CASE WHEN $1 > 0 AND $2 > 0 THEN ln(CAST($2 AS DOUBLE)) / ln(CAST($1 AS DOUBLE)) END",
        ("log10", 1) => "CASE WHEN $1 > 0 THEN log10(CAST($1 AS DOUBLE)) END",
        ("log2", 1) => "CASE WHEN $1 > 0 THEN log2(CAST($1 AS DOUBLE)) END",
        ("log1p", 1) => {
            "CASE WHEN abs($1) < 1e-5 THEN $1 * (1 - $1 * (0.5 - $1 / 3)) WHEN $1 > -1 THEN ln(CAST($1 AS DOUBLE) + 1) END"
        }
        ("sqrt", 1) => "sqrt(CASE WHEN $1 < 0 THEN CAST('NaN' AS DOUBLE) ELSE CAST($1 AS DOUBLE) END)",
        ("try_divide", 2) => "$1 / nullif($2, 0)",
        ("isnull", 1) => "$1 IS NULL",
        ("isnotnull", 1) => "$1 IS NOT NULL",
        ("count_if", 1) => "count(CASE WHEN $1 THEN 1 END)",

        ("locate", 2) => "strpos($2, $1)",
        ("replace", 2) => "replace($1, $2, '')",
        ("regexp_replace", 3) => r"regexp_replace($1, $2, regexp_replace($3, '\$([0-9])', '$${$1}', 'g'), 'g')",
        ("ltrim", 2) => "ltrim($2, $1)",
        ("rtrim", 2) => "rtrim($2, $1)",
        ("left", 2) => "left($1, CASE WHEN $2 < 0 THEN 0 ELSE $2 END)",
        ("right", 2) => "right($1, CASE WHEN $2 < 0 THEN 0 ELSE $2 END)",
        ("regexp_extract", 2) => {
            "CASE WHEN $1 IS NOT NULL THEN coalesce(array_element(regexp_match($1, $2), 1), '') END"
        }
        ("regexp_extract", 3) => {
            "CASE WHEN $1 IS NOT NULL THEN coalesce(array_element(regexp_match($1, '(' || $2 || ')'), $3 + 1), '') END"
        }

        ("now" | "current_timestamp", 0) => "date_trunc('microsecond', now())",
        ("year", 1) => "date_part('year', CAST($1 AS DATE))",
        ("quarter", 1) => "date_part('quarter', CAST($1 AS DATE))",
        ("month", 1) => "date_part('month', CAST($1 AS DATE))",
        ("weekofyear", 1) => "date_part('week', CAST($1 AS DATE))",
        ("day" | "dayofmonth", 1) => "date_part('day', CAST($1 AS DATE))",
        ("dayofweek", 1) => "date_part('dow', CAST($1 AS DATE))",
        ("dayofyear", 1) => "date_part('doy', CAST($1 AS DATE))",
        ("date_add", 2) => "date_add(CAST($1 AS DATE), CAST($2 AS INT))",
        ("date_sub", 2) => "date_sub(CAST($1 AS DATE), CAST($2 AS INT))",
        ("add_months", 2) => "add_months(CAST($1 AS DATE), CAST($2 AS INT))",
        ("date_format", 2) => "to_char(arrow_cast($1, 'Timestamp(Microsecond, None)'), $2)",
        ("from_unixtime", 1) => "to_char(to_timestamp_seconds($1), '%Y-%m-%d %H:%M:%S')",
        ("from_unixtime", 2) => "to_char(to_timestamp_seconds($1), $2)",
        ("unix_timestamp", 1) => "to_unixtime($1)",
        ("unix_timestamp", 2) => "to_unixtime($1, $2)",

        ("size", 1) => "CASE WHEN $1 IS NOT NULL THEN size($1) END",
        ("get", 2) => "CASE WHEN $2 >= 0 THEN array_element($1, $2 + 1) END",
        ("element_at" | "try_element_at", 2) => "array_element($1, $2)",
        ("array_position", 2) => {
            "CASE WHEN $1 IS NOT NULL AND $2 IS NOT NULL THEN coalesce(array_position($1, $2), 0) END"
        }
        ("sort_array", 1) => "array_sort($1, 'ASC', 'NULLS FIRST')",
        ("explode_outer", 1) => "unnest(CASE WHEN cardinality($1) > 0 THEN $1 ELSE make_array(NULL) END)",
        _ => return None,
    })
}
