//! `fit`, `predict`, `recommend` and `evaluate`.

use std::any::Any;
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::Value;
use tindra::Phase;
use tindra::ml::evaluation::scores;
use tindra::ml::param::{Param, ParamMap};
use tindra::ml::{format, names};
use tindra::prelude::*;

use crate::files::{Input, Output, name_and_value, to_params};
use crate::report::ReportFlag;
use crate::terminal;

pub fn load(session: &Session, path: &Path) -> Result<PipelineModel> {
    session.timed(Phase::Read, || PipelineModel::load(path))
}

/// The columns that a model was fitted on as text, however their values look now.
pub fn text_columns(model: &PipelineModel) -> Vec<&str> {
    let indexers = model.all_stages().into_iter().filter_map(|stage| (stage as &dyn Any).downcast_ref());
    indexers.flat_map(StringIndexerModel::text_columns).collect()
}

pub fn skips_rows(model: &PipelineModel) -> bool {
    let skips = |(name, value): (String, Value)| {
        [("handle_invalid", "skip"), ("cold_start_strategy", "drop")]
            .iter()
            .any(|pair| name == pair.0 && value == pair.1)
    };
    model.all_stages().iter().flat_map(|stage| stage.params()).any(skips)
}

/// Reads the rows as the model needs them and applies it, with a warning if it drops any.
fn apply(session: &Session, model: &PipelineModel, input: &Input, data: &Path) -> Result<DataFrame> {
    let labels = text_columns(model);
    let rows = input.read_keeping_text(session, data, input.format, |field| labels.contains(&field.name().as_str()))?;
    let predictions = model.transform(&rows)?;
    if skips_rows(model)
        && let (all, kept) = (rows.count()?, predictions.count()?)
        && kept < all
    {
        terminal::note(&format!("warning: the model skips {} of the {all} rows as invalid", all - kept));
    }
    Ok(predictions)
}

#[derive(Args)]
pub struct Fit {
    /// The pipeline, in TOML or JSON
    spec: PathBuf,
    /// The training rows: a file, folder, pattern or database's URL
    #[arg(long, value_name = "PATH")]
    data: PathBuf,
    /// The model file to write. It replaces an earlier model, but no other file
    #[arg(long, value_name = "MODEL")]
    out: PathBuf,
    /// Keep this share of the rows out of the fit, and print the model's metrics on them
    #[arg(long, value_name = "SHARE")]
    test_share: Option<f64>,
    /// Decides which rows those are
    #[arg(long, requires = "test_share", default_value_t = 42, value_name = "N")]
    seed: u64,
    #[command(flatten)]
    report: ReportFlag,
    #[command(flatten)]
    input: Input,
}

fn print_scores(scores: &[(&str, f64)], as_json: bool) -> Result<()> {
    terminal::print(&match as_json {
        true => format!("{}\n", scores.iter().map(|(name, score)| (*name, score.to_json())).collect::<Value>()),
        false => scores.iter().map(|(name, score)| format!("{name}: {score}\n")).collect(),
    })
}

impl Fit {
    pub fn run(self, session: &Session) -> Result<()> {
        if let Some(share) = self.test_share.filter(|share| !(*share > 0.0 && *share < 1.0)) {
            return Err(Error::parameter(format!("--test-share must be between 0 and 1, such as 0.2, not {share}")));
        }
        let (pipeline, watch) = (Pipeline::from_spec_file(&self.spec)?, self.report.start(session)?);
        format::check_destination(&self.out)?;
        let rows = self.input.read(session, &self.data)?;
        let split = self.test_share.map(|share| rows.random_split([1.0 - share, share], self.seed)).transpose()?;
        let [train, test] = split.unwrap_or_else(|| [rows.clone(), rows]);
        let model = pipeline.fit(&train)?;
        session.timed(Phase::Write, || model.save(&self.out))?;
        if self.test_share.is_some() {
            let scored =
                model.evaluators(None, &ParamMap::new()).and_then(|usual| scores(&usual, &model.transform(&test)?));
            print_scores(
                &scored.map_err(|error| error.context("the model is saved, but the test rows have no score"))?,
                false,
            )?;
        }
        watch.finish(&tindra::shown(&self.out), &train, |report| {
            let title = if self.test_share.is_some() { "Test rows" } else { "Training rows" };
            let report = if model.predictor().is_some() {
                report.predictions(title, &model, &model.transform(&test)?)?
            } else {
                report
            };
            report.model(&model)
        })
    }
}

#[derive(Args)]
pub struct Predict {
    /// A model file, or the folder of a model that Spark saved
    model: PathBuf,
    /// The rows: a file, folder, pattern or database's URL
    #[arg(long, value_name = "PATH")]
    data: PathBuf,
    /// The columns to keep [default: those of the input, then those of the model]
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    select: Vec<String>,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    output: Output,
}

impl Predict {
    pub fn run(self, session: &Session) -> Result<()> {
        self.output.check()?;
        let predictions = apply(session, &load(session, &self.model)?, &self.input, &self.data)?;
        self.output.write(&if self.select.is_empty() { predictions } else { predictions.select(&self.select)? })
    }
}

#[derive(Args)]
pub struct Recommendations {
    /// A model file, or the folder of a model that Spark saved
    model: PathBuf,
    /// How many to recommend to each
    #[arg(long, default_value_t = 10, value_name = "N")]
    count: usize,
    /// Recommend users for each item, rather than items for each user
    #[arg(long)]
    for_items: bool,
    #[command(flatten)]
    output: Output,
}

impl Recommendations {
    pub fn run(self, session: &Session) -> Result<()> {
        self.output.check()?;
        let model = load(session, &self.model)?;
        let als = model.find::<ALSModel>()?;
        let lists = match self.for_items {
            true => als.recommend_for_all_items(session, self.count)?,
            false => als.recommend_for_all_users(session, self.count)?,
        };
        let ALS { user_col, item_col, .. } = als.estimator();
        let [own, other] = if self.for_items { [item_col, user_col] } else { [user_col, item_col] };
        let pairs = lists.explode("recommendations")?;
        let part = |name: &str| col("recommendations").get_field(name);
        self.output.write(&pairs.select([col(own), part(other), part("rating")])?)
    }
}

#[derive(Args)]
pub struct Evaluate {
    /// A model file, or the folder of a model that Spark saved
    model: PathBuf,
    /// The labelled rows: a file, folder, pattern or database's URL
    #[arg(long, value_name = "PATH")]
    data: PathBuf,
    /// The evaluator, such as RegressionEvaluator [default: the one that suits the model and the metric]
    #[arg(long, value_name = "TYPE")]
    evaluator: Option<String>,
    /// The metric, such as accuracy [default: the evaluator's, or the usual few]
    #[arg(long, value_name = "NAME")]
    metric: Option<String>,
    /// A parameter of the evaluator. Its columns default to the model's
    #[arg(long, value_name = "NAME=VALUE", value_parser = name_and_value)]
    param: Vec<(String, String)>,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    report: ReportFlag,
    #[command(flatten)]
    input: Input,
}

impl Evaluate {
    pub fn run(self, session: &Session) -> Result<()> {
        let (watch, model) = (self.report.start(session)?, load(session, &self.model)?);
        let mut given = to_params(&self.param);
        if self.metric.is_some() && given.keys().any(|key| names::same(key, "metric_name")) {
            return Err(Error::parameter("--metric and --param metric_name are the same; keep one"));
        }
        given.extend(self.metric.iter().map(|metric| ("metric_name".into(), metric.as_str().into())));
        let evaluators = model.evaluators(self.evaluator.as_deref(), &given)?;
        let predictions = apply(session, &model, &self.input, &self.data)?;
        let mut scores: Vec<(&str, f64)> = scores(&evaluators, &predictions)?;
        // A metric keeps the spelling that it was asked for in.
        scores.iter_mut().zip(&self.metric).for_each(|(score, metric)| score.0 = metric);
        print_scores(&scores, self.json)?;
        watch.finish(&tindra::shown(&self.model), &predictions, |report| {
            let title = tindra::shown(&self.data);
            let asked = self.evaluator.is_some() || !given.is_empty();
            let report = if asked { report.metrics("As asked", &scores) } else { report };
            let is_usual = model.predictor().is_some() && !given.keys().any(|key| key.to_lowercase().ends_with("col"));
            if is_usual { report.predictions(&title, &model, &predictions)? } else { report }.model(&model)
        })
    }
}
