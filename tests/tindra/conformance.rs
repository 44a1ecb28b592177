//! Spark's answers; `tests/conformance/README.md` gives the form of the cases.

use std::collections::HashMap;
use std::path::PathBuf;

use tindra::ml::{names, registry};
use tindra::prelude::*;
use tindra::serde_json::{self, Value, json};

use crate::support::*;

fn corpus() -> PathBuf {
    repository().join("tests/conformance")
}

/// Runs every case of a folder, and fails with all that are wrong.
fn run_all(folder: &str, least: usize, check: impl Fn(&Session, &Value) -> Result<Vec<String>>) {
    let (session, mut failures) = (session(), vec![]);
    let paths: Vec<PathBuf> = std::fs::read_dir(corpus().join(folder))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .map(|path| if path.is_dir() { path.join("case.json") } else { path })
        .collect();
    for path in &paths {
        let case: Value = serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
        let fold = |text: &str| text.replace('_', "").to_lowercase();
        let faults = match (check(&session, &case), case["expect"]["error"].as_str()) {
            (Ok(faults), None) => faults,
            (Err(error), Some(word)) if fold(&error.to_string()).contains(&fold(word)) => vec![],
            (outcome, expected) => vec![format!("expected the error {expected:?}, but got {outcome:?}")],
        };
        failures.extend(faults.iter().map(|fault| format!("{}: {fault}", path.display())));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(paths.len() >= least, "cases are missing");
}

fn read(session: &Session, path: &Value) -> Result<DataFrame> {
    session.read().load(corpus().join(path.as_str().unwrap()))
}

/// The rows as JSON objects.
fn records(frame: &DataFrame) -> Result<Vec<Value>> {
    let folder = Folder::new();
    frame.write_json(folder.path("rows"))?;
    Ok(std::fs::read_to_string(folder.path("rows"))?.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
}

fn close(found: &Value, expected: &Value, tolerance: f64) -> bool {
    match (found, expected) {
        (Value::Array(found), Value::Array(expected)) => {
            found.len() == expected.len()
                && found.iter().zip(expected).all(|(found, expected)| close(found, expected, tolerance))
        }
        (Value::Object(found), Value::Object(expected)) => expected.iter().all(|(name, expected)| {
            found.iter().any(|(key, found)| names::same(key, name) && close(found, expected, tolerance))
        }),
        (Value::Number(found), Value::Number(expected)) if found.is_f64() || expected.is_f64() => {
            let (found, expected) = (found.as_f64().unwrap(), expected.as_f64().unwrap());
            (found - expected).abs() <= tolerance * (1.0 + expected.abs())
        }
        _ => found == expected,
    }
}

fn compare(what: &str, found: &Value, expected: &Value, case: &Value) -> Option<String> {
    (!close(found, expected, case["tolerance"].as_f64().unwrap_or(1e-9)))
        .then(|| format!("{what} is {found}, not {expected}"))
}

fn each(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// Numbers clusters in order of first appearance.
fn relabelled(clusters: &Value) -> Value {
    let mut seen = HashMap::new();
    let number = |cluster: &Value| {
        let next = seen.len();
        *seen.entry(cluster.as_f64().unwrap() as i64).or_insert(next)
    };
    clusters.as_array().unwrap().iter().map(number).collect()
}

/// A sparse vector with its zeros.
fn dense(value: &Value) -> Value {
    let Some(size) = value["size"].as_u64() else { return value.clone() };
    let mut all = vec![json!(0.0); size as usize];
    for (nth, index) in value["indices"].as_array().unwrap().iter().enumerate() {
        all[index.as_u64().unwrap() as usize] = value["values"][nth].clone();
    }
    all.into()
}

/// Flips each position of the vectors whose first has the other sign than is expected.
fn signed_like(vectors: &Value, expected: &Value) -> Value {
    let number = |value: &Value| value.as_f64().unwrap();
    let signed =
        |(j, value): (usize, &Value)| number(value) * (number(&vectors[0][j]) * number(&expected[0][j])).signum();
    vectors
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row.as_array().unwrap().iter().enumerate().map(signed).collect::<Value>())
        .collect()
}

fn compare_columns(output: &DataFrame, case: &Value) -> Result<Vec<String>> {
    let records = records(output)?;
    let compare_one = |(name, expected): (&String, &Value)| {
        let found: Value = records.iter().map(|record| dense(&record[name])).collect();
        let is_in = |list: &str| case[list].as_array().is_some_and(|names| names.contains(&json!(name)));
        match () {
            _ if is_in("upToRelabelling") => compare(name, &relabelled(&found), &relabelled(expected), case),
            _ if is_in("signFree") => compare(name, &signed_like(&found, expected), expected, case),
            _ => compare(name, &found, expected, case),
        }
    };
    Ok(each(&case["expect"]["columns"]).filter_map(compare_one).collect())
}

#[test]
fn sparks_models_predict_as_in_spark_and_after_being_saved() {
    run_all("spark-models", 9, |session, case| {
        let (model, folder) = (PipelineModel::load(corpus().join(case["model"].as_str().unwrap()))?, Folder::new());
        model.save(folder.path("model"))?;
        compare_columns(&PipelineModel::load(folder.path("model"))?.transform(&read(session, &case["test"])?)?, case)
    });
}

#[test]
fn pipelines_give_sparks_answers() {
    run_all("ml", 180, |session, case| {
        let (expect, folder) = (&case["expect"], Folder::new());
        let pipeline = Pipeline::from_spec(&json!({ "stages": case["stages"] }).to_string())?;
        pipeline.fit(&read(session, &case["train"])?)?.save(folder.path("model"))?;
        let model = PipelineModel::load(folder.path("model"))?;
        let output = model.transform(&read(session, case.get("test").unwrap_or(&case["train"]))?)?;
        let mut faults = compare_columns(&output, case)?;
        if let Some(expected) = expect.get("model") {
            faults.extend(compare(
                "the model",
                model.describe()["stages"].as_array().unwrap().last().unwrap(),
                expected,
                case,
            ));
        }
        for metric in expect["metrics"].as_array().into_iter().flatten() {
            let evaluator =
                registry::evaluator(metric["evaluator"].as_str().unwrap(), metric["params"].as_object().unwrap())?;
            let score = evaluator.evaluate(&output)?;
            let allowed =
                metric["atLeast"].as_f64().unwrap_or(f64::MIN)..=metric["atMost"].as_f64().unwrap_or(f64::MAX);
            faults.extend(
                metric.get("value").and_then(|expected| compare(evaluator.metric(), &score.into(), expected, case)),
            );
            faults.extend(
                (!allowed.contains(&score)).then(|| format!("{} is {score}, worse than Spark's", evaluator.metric())),
            );
        }
        Ok(faults)
    });
}

#[test]
fn graphs_give_sparks_answers() {
    run_all("graph", 38, |session, case| {
        let (params, edges) = (&case["params"], read(session, &case["edges"])?);
        let graph = match case.get("vertices") {
            Some(path) => Graph::new(read(session, path)?, edges)?,
            None => Graph::from_edges(edges)?,
        };
        let (source, landmarks) =
            (params["sourceId"].as_i64(), params["landmarks"].as_array().cloned().unwrap_or_default());
        let result = match case["algorithm"].as_str().unwrap() {
            "pageRank" => {
                let ranking = PageRank::new().reset_probability(params["resetProbability"].as_f64().unwrap());
                let ranking = params["maxIter"]
                    .as_u64()
                    .into_iter()
                    .fold(ranking, |ranking, rounds| ranking.max_iter(rounds as usize));
                let ranking = params["tol"].as_f64().into_iter().fold(ranking, PageRank::tol);
                graph.pagerank(source.into_iter().fold(ranking, PageRank::source))?
            }
            "connectedComponents" => graph.connected_components()?,
            "stronglyConnectedComponents" => graph.strongly_connected_components()?,
            "triangleCount" => graph.triangle_count()?,
            "degrees" if params["direction"] == "in" => graph.in_degrees()?.filter("in_degree > 0")?,
            "degrees" if params["direction"] == "out" => graph.out_degrees()?.filter("out_degree > 0")?,
            "degrees" => graph.degrees()?.filter("degree > 0")?,
            "shortestPaths" => graph.shortest_paths(ShortestPaths::new(landmarks.iter().map(Value::to_string)))?,
            "sssp" => graph.sssp(source.unwrap())?,
            other => panic!("unknown algorithm {other}"),
        };
        let (records, last) = (records(&result)?, result.columns().pop().unwrap());
        let mut faults = Vec::from_iter(compare(
            "the vertex count",
            &records.len().into(),
            &each(&case["expect"]).count().into(),
            case,
        ));
        for record in records {
            let (id, expected) = (record["id"].to_string(), &case["expect"][record["id"].to_string()]);
            if landmarks.is_empty() {
                faults.extend(compare(&id, &record[&last], expected, case));
            }
            for landmark in &landmarks {
                faults.extend(compare(&id, &record[format!("hops_{landmark}")], &expected[landmark.to_string()], case));
            }
        }
        Ok(faults)
    });
}

#[test]
fn queries_give_sparks_answers() {
    check_queries(Ok);
}

/// From Parquet, filters reach the row groups and text travels in another form.
#[test]
fn queries_on_parquet_give_sparks_answers() {
    let folder = Folder::new();
    check_queries(|table| {
        let path = folder.path(&format!("{}.parquet", folder.entries()));
        table.write_parquet(&path).and_then(|()| table.session().read_parquet(&path))
    });
}

fn check_queries(store: impl Fn(DataFrame) -> Result<DataFrame>) {
    run_all("sql", 39, |session, case| {
        for (name, path) in each(&case["tables"]) {
            store(read(session, path)?)?.create_view(name);
        }
        let result = session.sql(case["query"].as_str().unwrap())?;
        let mut found: Vec<Value> =
            records(&result)?.iter().map(|record| each(record).map(|(_, value)| value.clone()).collect()).collect();
        let (expect, mut expected) = (&case["expect"], case["expect"]["rows"].as_array().cloned().unwrap_or_default());
        if case["ordered"] == false {
            let reference = expected.clone();
            let place = |row: &Value| reference.iter().position(|other| close(row, other, 1e-9));
            [&mut found, &mut expected].into_iter().for_each(|rows| rows.sort_by_key(place));
        }
        let columns = compare("the columns", &result.columns().into(), &expect["columns"], case);
        Ok(columns.into_iter().chain(compare("the rows", &found.into(), &expected.into(), case)).collect())
    });
}
