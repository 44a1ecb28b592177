//! `inspect`.

use std::path::PathBuf;

use clap::Args;
use serde_json::Value;
use tindra::{Result, Session};

use crate::{models, terminal};

/// The most items of a list that the plain form shows.
const SHOWN_ITEMS: usize = 20;

#[derive(Args)]
pub struct Inspect {
    /// A model file, or the folder of a model that Spark saved
    model: PathBuf,
    /// Print everything, as JSON
    #[arg(long)]
    json: bool,
}

impl Inspect {
    pub fn run(self, session: &Session) -> Result<()> {
        let described = models::load(session, &self.model)?.describe();
        let tables = described["trained_on"].as_array().into_iter().flatten();
        let origins = tables.map(|origin| format!("trained on {} at version {}", origin["table"], origin["version"]));
        let lines =
            if self.json { vec![format!("{described:#}")] } else { origins.chain(stages(&described)).collect() };
        terminal::print(&(lines.join("\n") + "\n"))
    }
}

fn indented(lines: impl IntoIterator<Item = String>) -> impl Iterator<Item = String> {
    lines.into_iter().map(|line| format!("   {line}"))
}

fn stages(parent: &Value) -> Vec<String> {
    let mut lines = vec![];
    for (index, stage) in parent["stages"].as_array().into_iter().flatten().enumerate() {
        lines.push(format!("{}. {}", index + 1, stage["type"].as_str().unwrap_or_default()));
        lines.extend(indented(params(&stage["params"]).into_iter().chain(attributes(stage)).chain(stages(stage))));
    }
    lines
}

/// A search's estimator and evaluator show in its fitted stages and its metric.
fn params(params: &Value) -> Option<String> {
    let is_shown = |(name, value): &(&String, &Value)| {
        !["estimator", "evaluator"].contains(&name.as_str())
            && !value.is_null()
            && value.as_array().is_none_or(|items| !items.is_empty())
    };
    let shown: Vec<String> =
        params.as_object()?.iter().filter(is_shown).map(|(name, value)| format!("{name}={}", brief(value))).collect();
    (!shown.is_empty()).then(|| format!("params: {}", shown.join(" ")))
}

fn attributes(stage: &Value) -> Vec<String> {
    let mut lines = vec![];
    let with_intercept: Vec<Value> =
        stage["feature_names"].as_array().into_iter().flatten().cloned().chain(["(intercept)".into()]).collect();
    for (name, value) in stage.as_object().into_iter().flatten() {
        let keys = match name.as_str() {
            "type" | "params" | "stages" | "candidates" => continue,
            "labels_array" if stage.get("labels").is_some() => continue,
            "feature_names"
                if ["coefficients", "feature_importances"].iter().any(|named| stage.get(named).is_some()) =>
            {
                continue;
            }
            "coefficients" | "feature_importances" => stage["feature_names"].as_array(),
            "standard_errors" | "p_values" => Some(&with_intercept),
            "avg_metrics" => stage["candidates"].as_array(),
            _ => None,
        };
        let (Some(keys), Some(values)) = (keys, value.as_array()) else {
            lines.push(format!("{name}: {}", brief(value)));
            continue;
        };
        let mut pairs: Vec<_> = keys.iter().zip(values).collect();
        if name == "feature_importances" {
            pairs.sort_by(|a, b| b.1.as_f64().unwrap_or(0.0).total_cmp(&a.1.as_f64().unwrap_or(0.0)));
        }
        lines.push(format!("{name}:"));
        lines.extend(indented(cut(pairs.iter().map(|(key, value)| format!("{key}: {}", brief(value))))));
    }
    lines
}

fn cut(items: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    let hidden = items.len().saturating_sub(SHOWN_ITEMS);
    items.take(SHOWN_ITEMS).chain((hidden > 0).then(|| format!("and {hidden} more"))).collect()
}

/// Numbers to six digits, and long lists cut short.
fn brief(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", cut(items.iter().map(brief)).join(", ")),
        Value::Number(number) if number.is_f64() => rounded(number.as_f64().unwrap_or_default()),
        other => other.to_string(),
    }
}

/// To six digits, or to the nearest whole number if that has more.
pub fn rounded(number: f64) -> String {
    let is_long = (1e5..1e15).contains(&number.abs());
    let rounded = if is_long { number.round() } else { format!("{number:.5e}").parse().unwrap_or(number) };
    format!("{rounded:?}")
}
