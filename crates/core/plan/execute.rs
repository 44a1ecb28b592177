//! Runs plans. One without a shuffle runs a partition at a time on the calling thread, so decoding and
//! computing share a core and its cache. Any other runs on tokio and arrives as one stream.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::BatchCoalescer;
use arrow::datatypes::SchemaRef;
use datafusion::common::Column;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SessionStateBuilder, TaskContext};
use datafusion::logical_expr::{LogicalPlan, Projection, TableScan};
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use datafusion::prelude::SessionConfig;
use futures::StreamExt;
use serde::{Deserialize, Serialize};
use tindra_model::Result;
use tindra_model::format::TableVersion;

use super::scan::{Runner, all_of, source_of};
use super::{
    Batches, EngineResult, Partitioned, Plan, Reader, Rows, Source, Visit, all_nullable, conform, optimiser, stored,
};
use crate::engine::Engine;
use crate::remote::{Recipe, Site, wire};
use crate::{BATCH_ROWS, PARTITION_ROWS};

/// Waits for a future that does its work when polled. Inside a tokio task, the task's budget must not pause it.
pub fn finish<F: Future>(future: F) -> F::Output {
    pollster::block_on(tokio::task::coop::unconstrained(future))
}

/// Adds the settings of every plan.
pub fn config(mut config: SessionConfig) -> SessionConfig {
    let options = config.options_mut();
    options.execution.enable_ansi_mode = true;
    // Field metadata may differ between a logical and a physical plan.
    options.execution.skip_physical_aggregate_schema_check = true;
    // Our pool never starves a merge.
    options.execution.sort_spill_reservation_bytes = 0;
    options.optimizer.enable_round_robin_repartition = false;
    // Our scans have no use for the filters that joins would send them.
    options.optimizer.enable_dynamic_filter_pushdown = false;
    options.optimizer.enable_join_dynamic_filter_pushdown = false;
    options.optimizer.enable_aggregate_dynamic_filter_pushdown = false;
    config.with_batch_size(BATCH_ROWS)
}

pub(super) fn state_builder(engine: &Engine, settings: SessionConfig) -> SessionStateBuilder {
    SessionStateBuilder::new()
        .with_optimizer_rules(optimiser::logical_rules(engine.remote.as_deref()))
        .with_physical_optimizer_rules(optimiser::physical_rules())
        .with_config(config(settings))
        .with_runtime_env(engine.queries.clone())
}

/// The parts of a plan's result, in order. A part's rows are computed as it is read.
pub(crate) type Parts = Box<dyn Iterator<Item = Result<Batches>> + Send>;

impl Plan {
    pub fn schema(&self) -> SchemaRef {
        all_nullable(self.logical.schema().as_arrow())
    }

    pub(super) fn sources(&self) -> Result<Vec<(String, Arc<dyn Source>)>> {
        let mut sources = vec![];
        let named = |scan: &TableScan| Some((scan.table_name.table().to_owned(), source_of(scan)?));
        self.logical
            .apply_with_subqueries(|node| {
                if let LogicalPlan::TableScan(scan) = node {
                    sources.extend(named(scan));
                }
                Ok(TreeNodeRecursion::Continue)
            })
            .engine()?;
        Ok(sources)
    }

    /// The source, if the plan does nothing but read it.
    pub fn source(&self) -> Option<Arc<dyn Source>> {
        if let LogicalPlan::TableScan(scan) = &*self.logical { source_of(scan) } else { None }
    }

    /// About how many rows go into the plan.
    pub fn input_rows(&self) -> Option<usize> {
        self.sources().ok()?.iter().map(|(_, source)| source.rows()).sum()
    }

    /// The versioned tables that the rows come from, each once.
    pub fn versions(&self) -> Vec<TableVersion> {
        let sources = self.sources().unwrap_or_default();
        Vec::from_iter(indexmap::IndexSet::<_>::from_iter(sources.iter().flat_map(|(_, source)| source.versions())))
    }

    /// Whether a source may give other rows each time.
    pub fn is_live(&self) -> bool {
        self.sources()
            .unwrap_or_default()
            .iter()
            .any(|(_, source)| source.external().is_some_and(|table| table.is_live()))
    }

    /// Plans it for this machine, and computes only what its sources need first.
    pub fn check(&self) -> Result<()> {
        self.compile(SessionConfig::new().with_target_partitions(1)).map(drop)
    }

    /// The optimised plan and its sources. Reads nothing.
    pub fn explain(&self) -> Result<String> {
        let optimised = state_builder(&self.engine, SessionConfig::new()).build().optimize(&self.logical).engine()?;
        let sources = self.sources()?.into_iter().map(|(name, source)| format!("{name} is {}\n", source.describe()));
        Ok(format!("{}\n{}", optimised.display_indent(), sources.collect::<String>()))
    }

    /// What `explain` says of a source that is made from this plan.
    pub fn described_as(&self, what: &str) -> String {
        let plan = self.explain().unwrap_or_else(|error| error.to_string());
        format!("{what} of\n    {}", plan.trim_end().replace('\n', "\n    "))
    }

    pub(super) fn compile(&self, config: SessionConfig) -> Result<(Arc<dyn ExecutionPlan>, Arc<TaskContext>)> {
        let config = config.with_extension(Arc::new(Runner(self.engine.clone())));
        let mut state = state_builder(&self.engine, config).build();
        state.mark_start_execution();
        Ok((finish(state.create_physical_plan(&self.logical)).engine()?, state.task_ctx()))
    }

    /// The plan must be partitioned.
    pub fn partitions(&self) -> Result<Partitioned> {
        let (physical, context) = self.compile(SessionConfig::new().with_target_partitions(1))?;
        let (count, schema) = (physical.output_partitioning().partition_count(), self.schema());
        let rows = match &self.engine.remote {
            None => Rows::Here(reader(physical, context, schema)),
            Some(remote) => {
                let plan = remote.cluster.encode(physical.clone())?;
                Rows::Away(remote.clone(), remote.define(Compiled { plan, schema, _with_tickets: Some(physical) })?)
            }
        };
        Ok(Partitioned { engine: self.engine.clone(), count, rows })
    }

    /// The same, for only these columns.
    pub fn partitions_of(&self, columns: &[usize]) -> Result<Partitioned> {
        let columns = columns.iter().map(|&index| Column::from(self.logical.schema().qualified_field(index)).into());
        let projection = Projection::try_new(columns.collect(), self.logical.clone()).engine()?;
        self.with_logical(LogicalPlan::Projection(projection)).partitions()
    }

    /// The partitions that hold the result, unless it comes as one stream.
    fn settled(&self) -> Result<Option<Partitioned>> {
        match (&self.engine.remote, self.source().filter(|source| source.is_on_driver())) {
            (Some(_), Some(source)) => all_of(&self.engine, &source).map(Some),
            _ if self.is_partitioned() => self.partitions().map(Some),
            (None, _) => Ok(None),
            (Some(remote), None) => {
                let shipped = stored::ship(remote, self.store(remote)?)?;
                let rows = shipped.open((0..self.schema().fields().len()).collect())?;
                Ok(Some(Partitioned { engine: self.engine.clone(), count: shipped.count, rows }))
            }
        }
    }

    /// The result of any plan.
    pub fn parts(&self) -> Result<Parts> {
        let (count, read) = match &self.engine.remote {
            // Read where they are stored: as partitions of the cluster, the rows would be stored a second time.
            Some(remote) if !self.is_partitioned() => {
                self.store(remote).map(|pieces| (pieces.files.len(), stored::reader(pieces, None)))?
            }
            _ => match self.settled()? {
                Some(rows) => (rows.count, rows.reader()?),
                None => return Ok(cut(self.schema(), self.stream()?)),
            },
        };
        Ok(Box::new((0..count).map(move |partition| read(partition))))
    }

    /// What `visitor` makes of each part, wherever that is computed.
    pub fn visit_parts<V: Visit>(&self, label: &'static str, visitor: &V) -> Result<Vec<V::Reply>> {
        let rows = self.settled()?;
        let (progress, mut replies) = (self.engine.progress(label, rows.as_ref().map_or(0, |rows| rows.count)), vec![]);
        let sink = |reply| {
            progress.advance(1);
            replies.push(reply);
            Ok(())
        };
        let visit = |(index, part): (usize, Result<Batches>)| visitor.visit(&self.engine, index, part?);
        match rows {
            Some(rows) => rows.visit(visitor, sink)?,
            None => self.engine.for_each_ordered(self.parts()?.enumerate(), visit, sink)?,
        }
        Ok(replies)
    }
}

fn reader(physical: Arc<dyn ExecutionPlan>, context: Arc<TaskContext>, schema: SchemaRef) -> Reader {
    Arc::new(move |partition| {
        let mut stream = physical.execute(partition, context.clone()).engine()?;
        Ok(tidy(schema.clone(), std::iter::from_fn(move || finish(stream.next()).map(EngineResult::engine))))
    })
}

/// A partitioned plan, on its way to an executor.
#[derive(Serialize, Deserialize)]
struct Compiled {
    #[serde(with = "serde_bytes")]
    plan: Vec<u8>,
    #[serde(with = "wire::schema")]
    schema: SchemaRef,
    #[serde(skip)]
    _with_tickets: Option<Arc<dyn ExecutionPlan>>,
}

impl Recipe for Compiled {
    type Made = Reader;

    fn make(self, site: &Site) -> Result<Reader> {
        let context = TaskContext::default().with_session_config(config(SessionConfig::new()));
        let context = Arc::new(context.with_runtime(site.engine().queries.clone()));
        Ok(reader(site.decode(&self.plan, &context)?, context, self.schema))
    }
}

crate::register! { recipe: Compiled; }

/// A stream in parts of even batches, so that what is computed from them does not depend on how the rows arrived.
pub(super) fn cut(schema: SchemaRef, stream: Batches) -> Parts {
    let (mut stream, mut even) = (stream.fuse(), BatchCoalescer::new(schema, BATCH_ROWS));
    let mut next_part = move || -> Result<Vec<RecordBatch>> {
        let mut part = vec![];
        while part.len() < PARTITION_ROWS / BATCH_ROWS {
            if let Some(batch) = even.next_completed_batch() {
                part.push(batch);
            } else if let Some(batch) = stream.next() {
                even.push_batch(batch?)?;
            } else if even.is_empty() {
                break;
            } else {
                even.finish_buffered_batch()?;
            }
        }
        Ok(part)
    };
    Box::new(std::iter::from_fn(move || match next_part() {
        Ok(part) if part.is_empty() => None,
        part => Some(part.map(|part| Box::new(part.into_iter().map(Ok)) as Batches)),
    }))
}

/// Drops empty batches and gives the others the frame's schema.
pub(super) fn tidy(schema: SchemaRef, batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static) -> Batches {
    let batches = batches.filter(|batch| !matches!(batch, Ok(batch) if batch.num_rows() == 0));
    Box::new(batches.map(move |batch| batch.and_then(|batch| conform(&schema, batch.columns(), batch.num_rows()))))
}
