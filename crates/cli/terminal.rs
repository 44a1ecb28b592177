//! Results to standard output; progress bars, warnings and errors to standard error.

use std::collections::HashMap;
use std::io::{self, IsTerminal, Write};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
pub use tindra::print;
use tindra::{ProgressEvent, SessionBuilder};
use tracing_subscriber::fmt::writer::MakeWriterExt;

/// A job that ends sooner gets no bar.
const PATIENCE: Duration = Duration::from_millis(100);

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Prints a line to standard error, above any bars.
pub fn note(line: &str) {
    // There is nowhere left to report a failure to.
    let _ = BARS.suspend(|| writeln!(io::stderr(), "{}", line.trim_end()));
}

struct Warnings;

impl Write for Warnings {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        note(&format!("warning: {}", String::from_utf8_lossy(line)));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Shows warnings, and on a terminal the session's progress.
pub fn attach(builder: SessionBuilder) -> SessionBuilder {
    let lines = tracing_subscriber::fmt().without_time().with_level(false).with_target(false).with_ansi(false);
    // That library warns of its own metrics.
    let is_for_users = |event: &tracing::Metadata| !event.target().starts_with("deltalake");
    lines.with_max_level(tracing::Level::WARN).with_writer((|| Warnings).with_filter(is_for_users)).init();
    if !io::stderr().is_terminal() {
        return builder;
    }
    let jobs = Mutex::new(HashMap::new());
    builder.on_progress(move |event| show(&mut jobs.lock().unwrap_or_else(PoisonError::into_inner), event))
}

fn show(jobs: &mut HashMap<u64, (Instant, Option<ProgressBar>)>, event: ProgressEvent) {
    if event.finished {
        if let Some((_, Some(bar))) = jobs.remove(&event.id) {
            bar.finish_and_clear();
            BARS.remove(&bar);
        }
        return;
    }
    let (start, bar) = jobs.entry(event.id).or_insert_with(|| (Instant::now(), None));
    if start.elapsed() >= PATIENCE {
        let bar = bar.get_or_insert_with(|| new_bar(event).with_elapsed(start.elapsed()));
        bar.set_position(if event.total > 0 { event.done.min(event.total) } else { event.done } as u64);
    }
}

fn new_bar(event: ProgressEvent) -> ProgressBar {
    let template =
        if event.total > 0 { "{prefix:>18} [{bar:30}] {pos}/{len} {elapsed}" } else { "{prefix:>18} {pos} {elapsed}" };
    let style = ProgressStyle::with_template(template).expect("the template is valid").progress_chars("=> ");
    BARS.add(ProgressBar::new(event.total as u64)).with_style(style).with_prefix(event.label)
}
