//! Where the time and the memory went.

use std::time::Duration;

use bytesize::ByteSize;
use maud::html;

use super::{Report, card, figures, number};
use crate::RunLog;

impl Report {
    /// The time and the rows of each stage and pass, with cache hits, spills and peak memory.
    pub fn run(self, run: &RunLog) -> Self {
        let (seconds, size) = (
            |time: Duration| format!("{} s", number(time.as_secs_f64())),
            |bytes| ByteSize(bytes).display().si().to_string(),
        );
        let all = [
            ("time", Some(seconds(run.time))),
            ("peak memory", run.peak_bytes.map(size)),
            ("spilled", Some(size(run.spilled_bytes))),
            ("cache hits", Some(run.cache_hits.to_string())),
            ("cache misses", Some(run.cache_misses.to_string())),
        ];
        let steps = html! {
            table.wide {
                tr { th { "step" } th { "runs" } th { "rows" } th { "ms" } th { "share of the time" } }
                @for step in &run.steps {
                    tr {
                        td style={ "padding-left: " (step.path.len() as f64 * 1.5 - 1.0) "rem" } { @if let Some(name) = step.path.last() { (name) } }
                        td { (step.runs) }
                        td { @if let Some(rows) = step.rows { (rows) } }
                        td { (format!("{:.1}", step.time.as_secs_f64() * 1000.0)) }
                        td { progress value=(step.time.as_secs_f64()) max=(run.time.as_secs_f64()) {} }
                    }
                }
            }
        };
        self.section(
            "Run",
            figures(all.into_iter().filter_map(|(name, value)| Some((name, value?)))),
            vec![card("Stages and passes", steps)],
        )
    }
}
