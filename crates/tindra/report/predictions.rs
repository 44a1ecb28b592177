//! How a model did on some rows.

use maud::{Html, html};

use super::charts::{Chart, Point};
use super::{Report, SHOWN, card, figures, number};
use crate::ErrorKind;
use crate::ml::evaluation::{ConfusionMatrix, scores};
use crate::ml::{Task, schema};
use crate::prelude::*;

/// About how many rows a chart draws.
const DRAWN_ROWS: usize = 1500;
const BINS: usize = 30;
/// Above this many features, a projection would take longer than most fits.
const PROJECTED_FEATURES: usize = 1000;

/// `None` if these rows give it no value.
fn defined<T>(outcome: Result<T>) -> Result<Option<T>> {
    outcome.map(Some).or_else(|error| if error.kind() == ErrorKind::Undefined { Ok(None) } else { Err(error) })
}

fn some_rows(frame: &DataFrame, count: usize) -> Result<(DataFrame, &'static str)> {
    Ok(if count > DRAWN_ROWS {
        (frame.sample(DRAWN_ROWS as f64 / count as f64, 0)?.cache(), ", of a sample")
    } else {
        (frame.cache(), "")
    })
}

fn numbers(frame: &DataFrame, name: &str) -> Result<Vec<f64>> {
    Ok(frame.values::<Option<f64>>(name)?.into_iter().map(|value| value.unwrap_or(f64::NAN)).collect())
}

fn confusion(matrix: &ConfusionMatrix) -> Html {
    let ConfusionMatrix { classes, counts, .. } = matrix;
    let mut shown = Vec::from_iter(0..classes.len());
    shown.sort_by(|&a, &b| counts.row(b).sum().total_cmp(&counts.row(a).sum()));
    shown.truncate(SHOWN);
    shown.sort_unstable();
    let shade = |label, predicted| {
        format!(
            "background: rgb(0 114 178 / {:.2})",
            0.55 * counts[[label, predicted]] / counts.row(label).sum().max(1.0)
        )
    };
    let title = if classes.len() > SHOWN {
        format!("Confusion matrix of the {SHOWN} commonest classes")
    } else {
        "Confusion matrix".into()
    };
    card(
        &title,
        html! {
            table.wide[shown.len() > 5] {
                tr { th { "label \\ prediction" } @for &class in &shown { th { (classes[class]) } } }
                @for &label in &shown {
                    tr { td { (classes[label]) } @for &predicted in &shown { td style=(shade(label, predicted)) { (number(counts[[label, predicted]])) } } }
                }
            }
        },
    )
}

fn classification(model: &PipelineModel, rows: &DataFrame, metrics: &mut Vec<(&str, f64)>) -> Result<Vec<Html>> {
    let learnt = model.predictor().map(|(stage, _)| stage.attributes()).unwrap_or_default();
    let (classes, mut cards) = (learnt.get("num_classes").and_then(|count| count.as_u64()).unwrap_or(2), vec![]);
    let curves = [
        (
            BinaryMetric::AreaUnderRoc,
            "ROC curve",
            ["false positive rate", "true positive rate"],
            [(0.0, 0.0), (1.0, 1.0)],
        ),
        (BinaryMetric::AreaUnderPr, "Precision and recall", ["recall", "precision"], [(0.0, 0.0), (1.0, 0.0)]),
    ];
    let matrix = (classes <= 1000)
        .then(|| model.on_own_columns(MulticlassClassificationEvaluator::accuracy())?.confusion_matrix(rows))
        .transpose()?;
    let is_binary = classes == 2 && matrix.as_ref().is_some_and(|matrix| matrix.classes.len() == 2);
    for (metric, title, axes, guide) in curves.into_iter().filter(|_| is_binary) {
        let evaluator = model.on_own_columns(BinaryClassificationEvaluator::default().metric_name(metric))?;
        if evaluator.check_columns(&rows.schema()).is_ok()
            && let Some(points) = defined(evaluator.curve(rows))?
        {
            metrics.push((metric.name(), evaluator.evaluate(rows)?));
            cards.push(card(title, Chart { guide: Some(guide), ..Chart::new(axes, points) }.lines()?));
        }
    }
    cards.extend(matrix.as_ref().map(confusion));
    Ok(cards)
}

fn regression(model: &PipelineModel, rows: &DataFrame, count: usize) -> Result<Vec<Html>> {
    let RegressionEvaluator { label_col, prediction_col, .. } = model.on_own_columns(RegressionEvaluator::rmse())?;
    let (rows, note) = some_rows(&rows.select([&label_col, &prediction_col])?, count)?;
    let pairs = numbers(&rows, &prediction_col)?.into_iter().zip(numbers(&rows, &label_col)?);
    let pairs: Vec<Point> = pairs.filter(|(predicted, label)| (label - predicted).is_finite()).collect();
    let residuals: Vec<Point> = pairs.iter().map(|&(predicted, label)| (predicted, label - predicted)).collect();
    let ends = |part: fn(&Point) -> f64| {
        residuals
            .iter()
            .map(part)
            .fold((f64::INFINITY, f64::NEG_INFINITY), |ends, value| (ends.0.min(value), ends.1.max(value)))
    };
    let ((left, right), (low, high)) = (ends(|point| point.0), ends(|point| point.1));
    if pairs.is_empty() {
        return Ok(vec![]);
    }
    let width = if high > low { (high - low) / BINS as f64 } else { 1.0 };
    let mut bins: Vec<Point> = (0..BINS).map(|bin| (low + bin as f64 * width, 0.0)).collect();
    residuals.iter().for_each(|(_, residual)| bins[(((residual - low) / width) as usize).min(BINS - 1)].1 += 1.0);
    let guided = |axes, points, guide| Chart { guide: Some(guide), ..Chart::new(axes, points) };
    Ok(vec![
        card(
            &format!("Labels{note}"),
            guided([&prediction_col, &label_col], pairs, [(left, left), (right, right)]).dots()?,
        ),
        card(
            &format!("Residuals{note}"),
            guided([&prediction_col, "label less prediction"], residuals.clone(), [(left, 0.0), (right, 0.0)])
                .dots()?,
        ),
        card(
            &format!("Spread of the residuals{note}"),
            guided(["label less prediction", "rows"], bins, [(low, 0.0), (low + width * BINS as f64, 0.0)])
                .columns(width)?,
        ),
    ])
}

fn clustering(model: &PipelineModel, rows: &DataFrame, count: usize) -> Result<Vec<Html>> {
    let ClusteringEvaluator { features_col, prediction_col, .. } =
        model.on_own_columns(ClusteringEvaluator::silhouette())?;
    let (rows, note) =
        some_rows(&rows.select([col(&features_col).alias("features"), col(&prediction_col).alias("cluster")])?, count)?;
    let first = rows.limit(1)?;
    let width = match schema::is_sparse(rows.schema().field(0).data_type()) {
        true => {
            first.select([col("features").get_field("size")])?.values::<i64>("size")?.first().map(|&size| size as usize)
        }
        false => first.values::<Vec<f64>>("features")?.first().map(Vec::len),
    };
    let Some(width) = width.filter(|&width| width <= PROJECTED_FEATURES && count > 1) else { return Ok(vec![]) };
    let flat = PCA::new("features", "flat").k(width.min(2)).fit(&rows)?.transform(&rows)?;
    let mut series: Vec<Vec<Point>> = vec![];
    for (place, cluster) in flat.values::<Vec<f64>>("flat")?.into_iter().zip(numbers(&flat, "cluster")?) {
        series.resize(series.len().max(cluster as usize + 1), vec![]);
        series[cluster as usize].push((place[0], place.get(1).copied().unwrap_or(0.0)));
    }
    Ok(vec![card(
        &format!("Clusters{note}"),
        Chart { axes: ["first principal component", "second"], series, guide: None }.dots()?,
    )])
}

impl Report {
    /// The usual metrics of the rows that `model` has transformed; and ROC and precision-recall curves with a confusion
    /// matrix, or residuals, or the clusters in two dimensions. It goes over the rows several times.
    pub fn predictions(self, title: &str, model: &(impl Transformer + Clone), predictions: &DataFrame) -> Result<Self> {
        let model = &super::as_pipeline(model);
        let (rows, evaluators) = (predictions.stable(), model.evaluators(None, &Default::default())?);
        let count = rows.count()?;
        let (mut metrics, note) = match scores(&evaluators, &rows) {
            Err(error) if error.kind() == ErrorKind::Undefined => (vec![], Some(error)),
            metrics => (metrics?, None),
        };
        let cards = match model.predictor().map(|(_, task)| task) {
            Some(Task::Classification) if note.is_none() => classification(model, &rows, &mut metrics)?,
            Some(Task::Regression) => regression(model, &rows, count)?,
            Some(Task::Clustering) => clustering(model, &rows, count)?,
            _ => vec![],
        };
        let all = [("rows", count as f64)].into_iter().chain(metrics).map(|(name, value)| (name, number(value)));
        Ok(self.section(title, html! { (figures(all)) @if let Some(note) = note { p { (note) } } }, cards))
    }
}
