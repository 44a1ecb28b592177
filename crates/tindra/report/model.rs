//! What a model's stages learnt.

use maud::{Html, html};
use serde_json::Value;

use super::charts::{Chart, bars};
use super::{Report, SHOWN, card, figures, number, table};
use crate::Result;
use crate::ml::Transformer;
use crate::ml::param::ParamMap;

fn numbers(list: &Value) -> Vec<f64> {
    list.as_array().into_iter().flatten().map(|value| value.as_f64().unwrap_or(f64::NAN)).collect()
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(value) if value.is_f64() => number(value.as_f64().unwrap_or_default()),
        Value::Array(items) if items.len() > SHOWN => {
            format!("[{}, …]", Vec::from_iter(items[..SHOWN].iter().map(text)).join(", "))
        }
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(text)).join(", ")),
        other => other.to_string(),
    }
}

/// The features with the largest values, by name.
fn largest(title: &str, names: Option<&Value>, values: &Value) -> Result<Html> {
    let name = |index: usize| names.and_then(|names| names.get(index)).map_or_else(|| format!("feature {index}"), text);
    let mut all: Vec<(usize, f64)> = numbers(values).into_iter().enumerate().collect();
    all.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    let title = if all.len() > SHOWN { format!("{title}: the largest {SHOWN} of {}", all.len()) } else { title.into() };
    Ok(card(
        &title,
        bars(&Vec::from_iter(all.into_iter().take(SHOWN).map(|(index, value)| (name(index), value))), false)?,
    ))
}

fn search(learnt: &ParamMap, larger_is_first: bool) -> Option<Html> {
    let (candidates, best) = (learnt.get("candidates")?.as_array()?, learnt.get("best_params")?.as_object()?);
    let mut ranked: Vec<(&Value, f64)> = candidates.iter().zip(numbers(learnt.get("avg_metrics")?)).collect();
    let order = |score: f64| {
        if score.is_nan() {
            f64::INFINITY
        } else if larger_is_first {
            -score
        } else {
            score
        }
    };
    ranked.sort_by(|a, b| order(a.1).total_cmp(&order(b.1)));
    let row =
        |(values, score): &(&Value, f64)| best.keys().map(|name| text(&values[name])).chain([number(*score)]).collect();
    let names = best.keys().cloned().chain([text(learnt.get("metric")?)]);
    Some(card(
        &format!("Search: {} candidates, the best first", ranked.len()),
        table(names, ranked.iter().take(SHOWN).map(row)),
    ))
}

fn cards(stage: &dyn Transformer) -> Result<Vec<Html>> {
    let (learnt, mut cards) = (stage.attributes(), vec![]);
    let names = learnt.get("feature_names");
    for (name, value) in &learnt {
        match name.as_str() {
            "feature_importances" => cards.push(largest("Importances", names, value)?),
            "coefficients" => cards.push(largest("Coefficients", names, value)?),
            "coefficient_matrix" => {
                for (class, row) in value.as_array().into_iter().flatten().enumerate().take(SHOWN) {
                    cards.push(largest(&format!("Coefficients of class {class}"), names, row)?);
                }
            }
            "cluster_sizes" => {
                let sizes =
                    numbers(value).into_iter().enumerate().map(|(cluster, size)| (format!("cluster {cluster}"), size));
                let title = if sizes.len() > SHOWN {
                    format!("Sizes of the first {SHOWN} clusters")
                } else {
                    "Cluster sizes".into()
                };
                cards.push(card(&title, bars(&Vec::from_iter(sizes.take(SHOWN)), true)?));
            }
            "objective_history" | "training_loss" | "validation_loss" if numbers(value).len() > 2 => {
                let points = numbers(value).into_iter().enumerate().map(|(round, loss)| (round as f64, loss)).collect();
                let title = if name == "validation_loss" { "Validation loss" } else { "Training loss" };
                cards.push(card(title, Chart::new(["round", "loss"], points).lines()?));
            }
            "avg_metrics" => {
                let (scores, candidates) = (numbers(value), learnt.get("candidates").and_then(Value::as_array));
                let best =
                    candidates.and_then(|all| all.iter().position(|values| Some(values) == learnt.get("best_params")));
                let best = best.and_then(|best| scores.get(best));
                cards.extend(search(&learnt, scores.iter().any(|score| Some(score) < best)));
            }
            _ => {}
        }
    }
    Ok(cards)
}

impl Report {
    /// The stages, and what suits them: importances or coefficients, a search's results, losses and cluster sizes.
    pub fn model(self, model: &(impl Transformer + Clone)) -> Result<Self> {
        let model = super::as_pipeline(model);
        let stages = model.all_stages();
        let mut all = stages.iter().map(|&stage| cards(stage)).collect::<Result<Vec<_>>>()?.concat();
        let is_shown = |(name, value): &(String, Value)| {
            !["estimator", "evaluator"].contains(&name.as_str())
                && !value.is_null()
                && value.as_array().is_none_or(|items| !items.is_empty())
        };
        let params = |stage: &dyn Transformer| {
            Vec::from_iter(
                stage.params().into_iter().filter(is_shown).map(|(name, value)| format!("{name}={}", text(&value))),
            )
        };
        all.push(card("Stages", html! {
            table.wide.text { @for stage in stages { tr { td { b { (stage.type_name()) } } td { (params(stage).join(", ")) } } } }
        }));
        let origins = model.trained_on().iter().map(|origin| (&origin.table, format!("version {}", origin.version)));
        Ok(self.section("Model", figures(origins), all))
    }
}
