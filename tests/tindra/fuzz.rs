//! Damaged input for the parsers that Tindra has of its own. Any of it may be refused, but none may panic. By default
//! each test tries a few fixed seeds; `tests/fuzz.sh` has them go on with new ones.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant, UNIX_EPOCH};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use tindra::ml::format::SavedStage;
use tindra::prelude::*;
use tindra::serde_json::{self, Value};

use crate::support::*;

const FIXED_SEEDS: u64 = 40;
const PIECES: &[&[u8]] = &[
    b"\"",
    b"\"\"",
    b",",
    b";",
    b"\t",
    b" ",
    b"\n",
    b"\r",
    b"\r\n",
    b"\0",
    b"\xEF\xBB\xBF",
    b"\xFF\xFE",
    b"\xC3\xA9",
    b"#",
    b"-",
    b".",
    b":",
    b"{",
    b"}",
    b"[",
    b"]",
    b"(",
    b")",
    b"!",
    b"->",
    b"\\",
    b"0",
    b"-1",
    b"1e999",
    b"NaN",
    b"null",
    b"99999999999999999999",
    b"4294967296",
];

fn damaged(sample: &[u8], rng: &mut StdRng) -> Vec<u8> {
    let mut bytes = sample.to_vec();
    for _ in 0..rng.random_range(1..5) {
        let start = rng.random_range(0..=bytes.len());
        let place = start..rng.random_range(start..=bytes.len().min(start + 12));
        match rng.random_range(0..12) {
            0 => bytes.truncate(start),
            1..3 => drop(bytes.drain(place)),
            3..5 => drop(bytes.splice(start..start, bytes[place].repeat(rng.random_range(1..40)))),
            5..8 => drop(bytes.splice(start..bytes.len().min(start + 1), [rng.random()])),
            _ => drop(bytes.splice(start..start, PIECES.choose(rng).unwrap().iter().copied())),
        }
    }
    bytes
}

/// Gives `parse` what `make` makes from each seed. Some must be refused, or the damage would be doing nothing.
fn fuzz(make: impl Fn(&mut StdRng) -> Vec<u8>, parse: impl Fn(&[u8]) -> Result<()>) {
    let time = std::env::var("TINDRA_FUZZ_SECONDS").ok().map(|seconds| Duration::from_secs(seconds.parse().unwrap()));
    let (start, first) = (Instant::now(), time.map_or(0, |_| UNIX_EPOCH.elapsed().unwrap().as_micros() as u64));
    let (mut tried, mut refused) = (0, 0);
    for seed in (first..).take_while(|&seed| time.map_or(seed < FIXED_SEEDS, |time| start.elapsed() < time)) {
        let input = make(&mut StdRng::seed_from_u64(seed));
        let outcome = catch_unwind(AssertUnwindSafe(|| parse(&input).err().map(|error| error.to_string())));
        let message = outcome.unwrap_or_else(|_| Some("panicked".into()));
        assert!(
            message.as_ref().is_none_or(|message| !message.contains("panicked")),
            "seed {seed}: {message:?} on {}",
            input.escape_ascii()
        );
        (tried, refused) = (tried + 1, refused + u64::from(message.is_some()));
    }
    println!("{tried} inputs, {refused} refused");
    assert!(refused > 0);
}

fn fuzz_samples(samples: &[&[u8]], parse: impl Fn(&[u8]) -> Result<()>) {
    fuzz(|rng| damaged(samples.choose(rng).unwrap(), rng), parse);
}

fn fuzz_file(format: Format, samples: &[&[u8]]) {
    let (folder, session) = (Folder::new(), session());
    fuzz_samples(samples, |input| {
        let rows = session.read().format(format).load(folder.file("input", input))?;
        let count: usize = rows.collect()?.iter().map(|batch| batch.num_rows()).sum();
        assert_eq!(count, rows.count()?);
        if format == Format::EdgeList { Graph::from_edges(rows)?.degrees().map(drop) } else { Ok(()) }
    });
}

#[test]
fn csv() {
    let plain = b"id,name,price,day\n1,\"a, \"\"b\"\"\nc\",1.5,2024-01-31\n2,,NA,2024-02-01 10:00\n";
    fuzz_file(
        Format::Csv,
        &[plain, b"Title\r\n\r\na; b; c\r\n1,5; 31.01.2024; 1.000,25\r\n;;\r\n", b"x\ty\r5\" pipe\ttrue\r"],
    );
}

#[test]
fn edge_lists() {
    fuzz_file(Format::EdgeList, &[b"# comment\n1 2\n 2\t3 \n\n% more\n3 1\n", b"src dst weight\na b 0.5\nb c 2\n"]);
}

#[test]
fn json_and_libsvm() {
    fuzz_file(
        Format::Json,
        &[b"{\"a\": 1, \"b\": {\"c\": [1.5, null]}}\n{\"a\": \"x\\\"\"}\n", b"[{\"a\": []},\n {\"a\": [{}]}]"],
    );
    fuzz_file(Format::Libsvm, &[b"1 qid:3 1:0.5 7:-2 # note\n0 qid:4 2:1e-3\n"]);
}

#[test]
fn motifs() {
    let graph = Graph::from_edges(frame([("src", column([1, 2, 3])), ("dst", column([2, 3, 1]))])).unwrap();
    fuzz_samples(&[b"(a)-[e]->(b); (b)-[]->(c); !(c)-[]->(a)", b"(a)-[]->(); (b)"], |input| {
        graph.find(&String::from_utf8_lossy(input))?.count().map(drop)
    });
}

#[test]
fn specs() {
    let rows = penguins(&session()).limit(0).unwrap();
    let toml = std::fs::read(repository().join("models/penguin-species.toml")).unwrap();
    let json = br#"{"stages": [{"type": "CrossValidator", "params": {"estimator": {"type": "KMeans"}, "numCandidates": 3,
        "grid": {"k": [2, 3], "tol": {"min": 0.1, "max": 1, "log": true}}, "evaluator": {"type": "ClusteringEvaluator"}}}]}"#;
    fuzz_samples(&[&toml, json], |input| {
        let pipeline = Pipeline::from_spec(&String::from_utf8_lossy(input))?;
        pipeline.check().and_then(|()| pipeline.output_schema(&rows)).map(drop)
    });
}

/// Small models of many kinds.
fn models(rows: &DataFrame) -> Vec<SavedStage> {
    let learners = [
        r#""type": "RandomForestClassifier", "params": {"num_trees": 2, "max_depth": 2}"#,
        r#""type": "GBTRegressor", "params": {"max_iter": 2, "max_depth": 2}"#,
        r#""type": "LogisticRegression", "params": {"max_iter": 2, "reg_param": 1}"#,
        r#""type": "NaiveBayes""#,
        r#""type": "BisectingKMeans""#,
        r#""type": "GaussianMixture", "params": {"max_iter": 1}"#,
        r#""type": "PCA", "params": {"k": 1, "input_col": "features", "output_col": "flat"}"#,
        r#""type": "ALS", "params": {"rank": 2, "user_col": "year", "item_col": "body_mass_g", "rating_col": "label"}"#,
    ];
    let features = Pipeline::new()
        .stage(StringIndexer::new("species", "label"))
        .stage(VectorAssembler::new(["label", "bill_depth_mm"], "features"));
    let fit = |learner| {
        features.clone().stage(Pipeline::from_spec(&format!(r#"{{"stages": [{{{learner}}}]}}"#))?).fit(rows)?.to_saved()
    };
    learners.into_iter().map(|learner| fit(learner).unwrap()).collect()
}

#[test]
fn model_files() {
    let (folder, rows) = (Folder::new(), penguins(&session()).sample(0.05, 1).unwrap().cache());
    let models = models(&rows);
    // The checksum would catch nearly any change to the file, so this changes a stage and saves it properly.
    let make = |rng: &mut StdRng| {
        let mut model = serde_json::to_value(models.choose(rng).unwrap()).unwrap();
        let stage =
            model.pointer_mut(["/stages/0", "/stages/2/stages/0", "/stages/2/stages/0"].choose(rng).unwrap()).unwrap();
        let mut state: Vec<u8> = serde_json::from_value(stage["state"].take()).unwrap();
        let place = rng.random_range(0..state.len());
        match rng.random_range(0..4) {
            0 => state = damaged(&state, rng),
            1 => state[place] = state[place].wrapping_add(1),
            _ => state[place] = *[0, 1, 0x7f, 0xff, 0x90, 0xc0, 0xdd, rng.random()].choose(rng).unwrap(),
        }
        stage["state"] = Value::from(state);
        serde_json::from_value::<SavedStage>(model).unwrap().write(&folder.path("made")).unwrap();
        let file = std::fs::read(folder.path("made")).unwrap();
        if rng.random_ratio(1, 10) { damaged(&file, rng) } else { file }
    };
    fuzz(make, |input| {
        let model = PipelineModel::load(folder.file("model", input))?;
        model.describe();
        model.transform(&rows)?.collect().map(drop)
    });
}
