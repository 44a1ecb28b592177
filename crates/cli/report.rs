//! `--report`.

use std::path::PathBuf;

use clap::Args;
use tindra::{Recording, Report, Result, Session};

#[derive(Args)]
pub struct ReportFlag {
    /// Write a page with charts of the result, and the time of each stage and pass
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
}

/// A job that a page may be wanted of.
pub struct Watch(Option<(PathBuf, Recording)>);

impl ReportFlag {
    pub fn start(&self, session: &Session) -> Result<Watch> {
        self.report.iter().try_for_each(Report::check_path)?;
        Ok(Watch(self.report.clone().map(|path| (path, session.record()))))
    }
}

impl Watch {
    /// Writes the page. What `fill` computes is not counted as a part of the job.
    pub fn finish(
        self,
        title: &str,
        plan: &tindra::DataFrame,
        fill: impl FnOnce(Report) -> Result<Report>,
    ) -> Result<()> {
        let Some((path, recording)) = self.0 else { return Ok(()) };
        let run = recording.finish();
        let written = fill(Report::new(title)).and_then(|report| report.run(&run).plan(plan)?.save(path));
        written.map_err(|error| error.context("the job is done, but its report failed"))
    }
}
