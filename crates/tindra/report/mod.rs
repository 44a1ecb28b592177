//! One self-contained page about a job.

mod charts;
mod graph;
mod model;
mod predictions;
mod run;

use std::any::Any;
use std::fmt::Display;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use maud::{DOCTYPE, Html, html};

use crate::ml::{PipelineModel, Transformer};
use crate::{DataFrame, Error, Result, atomic};

/// The most rows of a table, and the most bars of a chart.
const SHOWN: usize = 20;

/// A page of tables and charts, with no script and nothing to fetch. Each method adds a section.
///
/// ```
/// use tindra::prelude::*;
///
/// # fn main() -> Result<()> {
/// let session = Session::local();
/// let recording = session.record();
/// let penguins = session.read_csv("data/penguins.csv")?.drop_nulls()?;
/// let model = Pipeline::from_spec_file("models/penguin-species.toml")?.fit(&penguins)?;
/// let run = recording.finish();
///
/// let report = Report::new("Penguins").predictions("Training rows", &model, &model.transform(&penguins)?)?;
/// report.model(&model)?.run(&run).save(std::env::temp_dir().join("penguins.html"))
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Report {
    title: String,
    sections: Vec<Html>,
}

/// Any other model as a pipeline of that one stage.
fn as_pipeline(model: &(impl Transformer + Clone)) -> PipelineModel {
    (model as &dyn Any).downcast_ref().cloned().unwrap_or_else(|| {
        let mut pipeline = PipelineModel::new(vec![Arc::new(model.clone())]);
        pipeline.set_trained_on(model.trained_on().into());
        pipeline
    })
}

/// Four significant digits, or all of a whole number's.
fn number(value: f64) -> String {
    match value.abs() {
        size if size >= 1e15 || size < 1e-4 && size > 0.0 => format!("{value:.3e}"),
        size if size >= 1000.0 || value.fract() == 0.0 => format!("{:.0}", value + 0.0),
        _ => format!("{value:.3e}").parse().unwrap_or(value).to_string(),
    }
}

fn card(title: &str, content: Html) -> Html {
    html! { figure { figcaption { (title) } (content) } }
}

/// Single figures, each under its name.
fn figures<N: Display>(all: impl IntoIterator<Item = (N, String)>) -> Html {
    html! { dl { @for (name, value) in all { div { dt { (name) } dd { (value) } } } } }
}

fn table<N: Display>(names: impl IntoIterator<Item = N>, rows: impl IntoIterator<Item = Vec<String>>) -> Html {
    html! {
        table {
            tr { @for name in names { th { (name) } } }
            @for row in rows { tr { @for cell in row { td { (cell) } } } }
        }
    }
}

impl Report {
    /// An empty page.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), sections: vec![] }
    }

    fn section(mut self, title: &str, lead: Html, cards: Vec<Html>) -> Self {
        self.sections.push(html! { section { h2 { (title) } (lead) .cards { @for card in cards { (card) } } } });
        self
    }

    /// Figures of your own, each under its name.
    pub fn metrics(self, title: &str, metrics: &[(&str, f64)]) -> Self {
        self.section(title, figures(metrics.iter().map(|&(name, value)| (name, number(value)))), vec![])
    }

    /// A frame's optimised plan.
    pub fn plan(self, frame: &DataFrame) -> Result<Self> {
        Ok(self.section("Plan", html! { pre { (frame.explain()?) } }, vec![]))
    }

    /// The page.
    pub fn to_html(&self) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    title { (self.title) }
                    style { (Html::from_already_escaped_const(include_str!("page.css"))) }
                }
                body { h1 { (self.title) } @for section in &self.sections { (section) } }
            }
        };
        page.into_string()
    }

    /// Fails unless the path ends in `.html`, so that a page never replaces data or a model.
    pub fn check_path(path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let is_page =
            path.extension().is_some_and(|suffix| ["html", "htm"].iter().any(|page| suffix.eq_ignore_ascii_case(page)));
        if is_page { Ok(()) } else { Err(Error::file(path, "a report's name must end in .html")) }
    }

    /// Writes the page atomically, replacing any earlier one.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        Self::check_path(path)?;
        atomic::write_file(path, |file| {
            file.write_all(self.to_html().as_bytes()).map_err(|cause| Error::file(path, cause))
        })
    }
}
