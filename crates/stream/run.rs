//! The loop of a running query. Each batch is read, noted in the checkpoint, written and then committed.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, UNIX_EPOCH};

use arrow::array::RecordBatch;
use datafusion::logical_expr::LogicalPlan;
use tindra_core::connect::{check_plan, plan_of};
use tindra_core::{DataFrame, Format, column};
use tindra_model::{Error, Result, storage};

use crate::checkpoint::{Checkpoint, Committed};
use crate::feed::{self, Feed, Input, Polled, Reject};
use crate::plan::{Flow, flow, on_batch, refusal, streams, with_rows};
use crate::query::Shared;
use crate::sink::files::Files;
use crate::sink::{Sink, Turn};
use crate::state::Aggregation;
use crate::{DataStreamWriter, OutputMode, Trigger};

/// How long one look at the source may wait, and so how soon a request to stop is seen.
const WAIT: Duration = Duration::from_millis(20);
/// The same for a continuous query, which must look at a folder often.
const SHORT_WAIT: Duration = Duration::from_millis(1);
/// How often a continuous query commits, unless it must for each batch.
const COMMIT_INTERVAL: Duration = Duration::from_secs(1);

pub struct Run {
    frame: DataFrame,
    trigger: Trigger,
    feed: Box<dyn Feed>,
    /// With the node that its results stand in for.
    aggregation: Option<(Aggregation, LogicalPlan)>,
    sink: Box<dyn Sink>,
    dead_letters: Option<Files>,
    checkpoint: Option<Checkpoint>,
    id: String,
    /// The number of the next batch.
    batch: u64,
    /// When the first batch ended that is not committed.
    uncommitted: Option<Instant>,
}

/// Refuses a folder of the query's own within one of data, unless readers pass over it.
fn check_apart(source: &Path, own: Option<&Path>) -> Result<()> {
    let (Some(own), watched) = (own, feed::folder::root(source)) else { return Ok(()) };
    let real = |path: &Path| {
        let path = storage::absolute(path)?;
        let known =
            path.ancestors().find_map(|part| Some(part.canonicalize().ok()?.join(path.strip_prefix(part).ok()?)));
        Ok::<_, Error>(known.unwrap_or(path))
    };
    let is_seen = |below: &Path| !below.iter().any(|part| part.to_string_lossy().starts_with(['.', '_']));
    match watched == source && real(own)?.strip_prefix(real(watched)?).is_ok_and(is_seen) {
        true => Err(Error::file(
            own,
            format!("this is within {}, and would be read as its data; choose another folder", watched.display()),
        )),
        false => Ok(()),
    }
}

impl Run {
    /// Refuses what cannot stream, connects, and goes to where the checkpoint says.
    pub fn new(query: DataStreamWriter, sink: Box<dyn Sink>, output: Option<&Path>) -> Result<Self> {
        let DataStreamWriter { frame, mode, trigger, checkpoint, dead_letters, .. } = query;
        let (session, plan) = (frame.session(), plan_of(&frame));
        let stream = match &streams(plan)[..] {
            [first, others @ ..] if others.iter().all(|other| Arc::ptr_eq(first, other)) => first.clone(),
            [] => {
                return check_plan(&frame)
                    .and(Err(refusal("it reads no stream; use read_stream, or write instead of write_stream")));
            }
            _ => return Err(refusal("it reads two streams; run a query for each")),
        };
        let aggregation = match flow(plan, mode)? {
            Flow::Groups(_) if trigger == Trigger::Continuous => {
                return Err(refusal("an aggregation needs another trigger than continuous"));
            }
            Flow::Groups(node) => Some((Aggregation::new(session, node, mode)?, LogicalPlan::Aggregate(node.clone()))),
            _ if mode == OutputMode::Complete => {
                return Err(refusal("the mode complete needs an aggregation; use append"));
            }
            _ => None,
        };
        // A cache of the stream hides it from the checks above.
        check_plan(&on_batch(plan, &session.from_batches(stream.schema.clone(), [])?)?)?;
        let own = [output, checkpoint.as_deref(), dead_letters.as_deref()];
        own.iter().try_for_each(|own| check_apart(&stream.path, *own))?;
        output.into_iter().try_for_each(|output| own[1..].iter().try_for_each(|own| check_apart(output, *own)))?;
        let mut run = Self {
            dead_letters: dead_letters.map(|folder| Files::new(&folder, Some(Format::Json), vec![])).transpose()?,
            checkpoint: checkpoint.as_deref().map(Checkpoint::open).transpose()?,
            feed: stream.feed()?,
            id: format!("{:016x}", RandomState::new().hash_one(0)),
            batch: 0,
            uncommitted: None,
            frame,
            trigger,
            aggregation,
            sink,
        };
        run.restore()?;
        if trigger == Trigger::AvailableNow {
            run.feed.end_here()?;
        }
        Ok(run)
    }

    fn restore(&mut self) -> Result<()> {
        let found = self.checkpoint.as_ref().map(Checkpoint::committed).transpose()?.flatten();
        let (Some(checkpoint), Some((saved, state))) = (&self.checkpoint, found) else {
            return self.feed.start(None).and_then(|()| self.commit());
        };
        let described = |source: &str, aggregation: Option<&String>| match aggregation {
            Some(aggregation) => format!("{source} with the aggregation {aggregation}"),
            None => format!("{source} without an aggregation"),
        };
        let ours = described(&self.feed.identity(), self.aggregation.as_ref().map(|(ours, _)| &ours.identity));
        let theirs = described(&saved.source, saved.aggregation.as_ref());
        if ours != theirs {
            return Err(checkpoint.refusal(format!("this checkpoint is for {theirs}, not for {ours}; use a new one")));
        }
        if let (Some((aggregation, _)), Some(state)) = (&mut self.aggregation, state) {
            let types =
                |state: &RecordBatch| Vec::from_iter(state.columns().iter().map(|column| column.data_type().clone()));
            if types(&state) != types(&aggregation.state) {
                let cause = "the aggregation's columns had other types; set the stream's schema to those, or use a \
                             new checkpoint";
                return Err(checkpoint.refusal(cause));
            }
            (aggregation.state, aggregation.watermark) = (state, saved.watermark);
        }
        (self.id, self.batch) = (saved.id, saved.batch);
        self.feed.start(Some(saved.position)).and_then(|()| self.settle())
    }

    fn settle(&mut self) -> Result<()> {
        let next = Turn { query: &self.id, batch: self.batch };
        self.dead_letters.iter_mut().try_for_each(|folder| folder.settle(next))?;
        self.sink.settle(next)
    }

    fn commit(&mut self) -> Result<()> {
        let aggregation = self.aggregation.as_ref().map(|(aggregation, _)| aggregation);
        if let Some(checkpoint) = &self.checkpoint {
            let committed = Committed {
                id: self.id.clone(),
                source: self.feed.identity(),
                aggregation: aggregation.map(|aggregation| aggregation.identity.clone()),
                batch: self.batch,
                position: self.feed.position(),
                watermark: aggregation.and_then(|aggregation| aggregation.watermark),
            };
            checkpoint.commit(&committed, aggregation.map(|aggregation| &aggregation.state))?;
        }
        self.uncommitted = None;
        self.settle()
    }

    fn commits_each_batch(&self) -> bool {
        self.trigger != Trigger::Continuous || self.sink.is_exactly_once() || self.dead_letters.is_some()
    }

    fn rejected(&self, rejects: &[Reject]) -> Result<DataFrame> {
        // Bytes that are not UTF-8 are kept as escapes.
        let text =
            |record: &Vec<u8>| String::from_utf8(record.clone()).unwrap_or_else(|_| record.escape_ascii().to_string());
        self.frame.session().from_columns([
            ("position", column(rejects.iter().map(|reject| reject.position.clone()))),
            ("error", column(rejects.iter().map(|reject| reject.cause.clone()))),
            ("record", column(rejects.iter().map(|reject| reject.record.as_ref().map(text)))),
        ])
    }

    fn step(&mut self, input: Input, shared: &Shared) -> Result<()> {
        let (start, plan) = (Instant::now(), plan_of(&self.frame));
        let rows = match &mut self.aggregation {
            Some((aggregation, node)) => {
                let (late_before, due) = (aggregation.late_rows, aggregation.advance(&input.rows)?);
                if let late @ 1.. = aggregation.late_rows - late_before {
                    tindra_core::warning!(
                        "batch {}: rows that came too late for their groups are dropped ({late})",
                        self.batch
                    );
                }
                (due.count()? > 0).then(|| with_rows(plan, |found| found == node, &due)).transpose()?
            }
            None => Some(on_batch(plan, &input.rows)?),
        };
        if let Some(checkpoint) = self.checkpoint.as_ref().filter(|_| self.commits_each_batch()) {
            checkpoint.plan(self.batch, input.range)?;
        }
        let rejected = (!input.rejects.is_empty()).then(|| self.rejected(&input.rejects)).transpose()?;
        let turn = Turn { query: &self.id, batch: self.batch };
        if let (Some(folder), Some(rejected)) = (&mut self.dead_letters, rejected) {
            tindra_core::warning!("batch {}: malformed records are set aside ({})", self.batch, input.rejects.len());
            folder.write(turn, &rejected)?;
        }
        rows.iter().try_for_each(|rows| self.sink.write(turn, rows))?;
        self.batch += 1;
        self.uncommitted.get_or_insert(start);
        if self.commits_each_batch() {
            self.commit()?;
        }
        let mut progress = shared.progress.lock();
        progress.batches += 1;
        progress.inputs += input.count as u64;
        progress.malformed += input.rejects.len() as u64;
        if let Some((aggregation, _)) = &self.aggregation {
            (progress.late_rows, progress.groups) = (aggregation.late_rows, aggregation.state.num_rows());
            progress.watermark = aggregation.watermark.map(|micros| {
                let distance = Duration::from_micros(micros.unsigned_abs());
                if micros < 0 { UNIX_EPOCH - distance } else { UNIX_EPOCH + distance }
            });
        }
        tracing::info!(
            batch = self.batch - 1,
            inputs = input.count,
            seconds = start.elapsed().as_secs_f64(),
            "streamed"
        );
        Ok(())
    }

    /// Runs batches until the source ends or the query is stopped.
    pub fn run(mut self, shared: &Shared) -> Result<()> {
        let salvages = self.dead_letters.is_some();
        let in_batch = |batch: u64| move |error: Error| error.context(format!("batch {batch}"));
        if let Some(range) =
            self.checkpoint.as_ref().map(|checkpoint| checkpoint.planned(self.batch)).transpose()?.flatten()
        {
            let place = in_batch(self.batch);
            self.feed.replay(range, salvages).and_then(|input| self.step(input, shared)).map_err(place)?;
        }
        let wait = if self.trigger == Trigger::Continuous { SHORT_WAIT } else { WAIT };
        while !shared.is_stopped() {
            let (start, place) = (Instant::now(), in_batch(self.batch));
            let mut is_cut = false;
            match self.feed.poll(wait, salvages)? {
                Polled::Batch(input) => {
                    is_cut = input.is_cut;
                    self.step(input, shared).map_err(place)?;
                }
                Polled::Idle => {}
                Polled::Ended => break,
            }
            if self.uncommitted.is_some_and(|since| since.elapsed() >= COMMIT_INTERVAL) {
                self.commit()?;
            }
            while let Trigger::Interval(interval) = self.trigger
                && !is_cut
                && !shared.is_stopped()
                && let Some(rest) = interval.checked_sub(start.elapsed())
            {
                std::thread::park_timeout(rest);
            }
        }
        if self.uncommitted.is_some() { self.commit() } else { Ok(()) }
    }
}
