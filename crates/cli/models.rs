//! `fit`, `predict` and `evaluate`.

use std::any::Any;
use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::Value;
use tindra::ml::param::{Param, ParamMap};
use tindra::ml::{Task, format, names, registry};
use tindra::prelude::*;
use tindra::{ErrorKind, Phase};

use crate::files::{Input, Output, name_and_value, to_params};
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
    #[command(flatten)]
    input: Input,
}

impl Fit {
    pub fn run(self, session: &Session) -> Result<()> {
        let pipeline = Pipeline::from_spec_file(&self.spec)?;
        format::check_destination(&self.out)?;
        let model = pipeline.fit(&self.input.read(session, &self.data)?)?;
        session.timed(Phase::Write, || model.save(&self.out))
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
    input: Input,
}

/// The evaluators that suit a task, each with its usual metrics.
fn suited_to(task: Task) -> &'static [(&'static str, &'static [&'static str])] {
    match task {
        Task::Regression => &[("RegressionEvaluator", &["rmse", "mae", "r2"])],
        Task::Classification => &[
            ("MulticlassClassificationEvaluator", &["accuracy", "f1", "weighted_precision", "weighted_recall"]),
            ("BinaryClassificationEvaluator", &[]),
        ],
        Task::Clustering => &[("ClusteringEvaluator", &["silhouette"])],
    }
}

impl Evaluate {
    pub fn run(self, session: &Session) -> Result<()> {
        let model = load(session, &self.model)?;
        let predictor =
            model.all_stages().into_iter().rev().find_map(|stage| Some((stage.as_model()?.task()?, stage.params())));
        let evaluators = self.evaluators(predictor.as_ref())?;
        let predictions = apply(session, &model, &self.input, &self.data)?;
        let mut scores = vec![];
        for (name, evaluator) in &evaluators {
            scores.push(match evaluator.evaluate(&predictions) {
                Err(error) if error.kind() == ErrorKind::Undefined && !scores.is_empty() => {
                    terminal::note(&format!("warning: {error}"));
                    continue;
                }
                score => (name.as_str(), score?),
            });
        }
        terminal::print(&match self.json {
            true => format!("{}\n", scores.iter().map(|(name, score)| (*name, score.to_json())).collect::<Value>()),
            false => scores.iter().map(|(name, score)| format!("{name}: {score}\n")).collect(),
        })
    }

    /// Each metric to print, under the name that the user gave it.
    fn evaluators(&self, predictor: Option<&(Task, ParamMap)>) -> Result<Vec<(String, std::sync::Arc<dyn Evaluator>)>> {
        let given = to_params(&self.param);
        let is_given = |name: &str| given.keys().any(|key| names::same(key, name));
        if self.metric.is_some() && is_given("metric_name") {
            return Err(Error::parameter("--metric and --param metric_name are the same; keep one"));
        }
        let build = |type_name: &str, metric: Option<&str>| {
            let known = registry::evaluator(type_name, &ParamMap::new())?;
            // A model's weights are about its training; scoring is unweighted unless asked.
            let is_column = |name: &String| {
                name.ends_with("_col") && name != "weight_col" && known.has_param(name) && !is_given(name)
            };
            let as_evaluators = |(name, value): (String, Value)| (name.replace("rating_col", "label_col"), value);
            let mut params: ParamMap = predictor
                .iter()
                .flat_map(|(_, params)| params.clone())
                .map(as_evaluators)
                .filter(|(name, value)| is_column(name) && !value.is_null())
                .collect();
            params.extend(given.clone().into_iter().chain(metric.map(|metric| ("metric_name".into(), metric.into()))));
            let evaluator = registry::evaluator(type_name, &params)?;
            evaluator.check()?;
            Ok::<_, Error>((metric.unwrap_or(evaluator.metric()).to_owned(), evaluator))
        };
        if let Some(type_name) = &self.evaluator {
            return Ok(vec![build(type_name, self.metric.as_deref())?]);
        }
        let suited =
            suited_to(predictor.ok_or_else(|| Error::parameter("the model predicts nothing; pass --evaluator"))?.0);
        if self.metric.is_none() && !is_given("metric_name") {
            return suited[0].1.iter().map(|metric| build(suited[0].0, Some(metric))).collect();
        }
        let mut refusals = vec![];
        for (type_name, _) in suited {
            match build(type_name, self.metric.as_deref()) {
                Ok(found) => return Ok(vec![found]),
                Err(error) => refusals.push(format!("for {type_name}, {error}")),
            }
        }
        Err(Error::parameter(refusals.join("; ")))
    }
}
