//! The lazy table.

mod actions;
mod cell;
mod columns;
mod group;
mod join;
mod matrix;
mod reshape;
mod rows;
mod sample;
mod statistics;
mod steps;

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
pub use cell::{Cell, column};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
pub use group::GroupedData;
pub use join::JoinType;
use tindra_model::{Error, Result};

use crate::Session;
use crate::expr::Scope;
use crate::plan::{self, CachedSource, EngineResult, Plan, Source};

tindra_model::choices! {
    /// Where [`DataFrame::persist`] keeps partitions.
    pub enum StorageLevel {
        /// In memory; one that does not fit is computed again. The result of a shuffle cannot be, and goes to disk.
        MemoryOnly = "memory_only",
        /// In memory; one that does not fit goes to disk.
        MemoryAndDisk = "memory_and_disk",
        /// On disk.
        DiskOnly = "disk_only",
    }
}

/// A table whose rows are computed when an action asks for them. Cloning is cheap.
///
/// Transformations check their columns at once and read nothing. Rows keep the order of their source until
/// a join or an aggregation, after which they have none unless sorted.
#[derive(Clone)]
pub struct DataFrame {
    session: Session,
    pub(crate) plan: Plan,
}

impl DataFrame {
    pub(crate) fn new(session: &Session, logical: LogicalPlan) -> Result<Self> {
        let mut names = HashSet::new();
        if let Some(field) = logical.schema().fields().iter().find(|field| !names.insert(field.name())) {
            return Err(Error::schema(format!("two columns are named {:?}; give one an alias", field.name())));
        }
        Ok(Self { session: session.clone(), plan: Plan { engine: session.engine.clone(), logical: Arc::new(logical) } })
    }

    pub(crate) fn scan(session: &Session, source: Arc<dyn Source>) -> Result<Self> {
        Self::new(session, plan::scan(&session.engine, source)?)
    }

    fn scope(&self) -> Scope<'_> {
        Scope { engine: &self.plan.engine, schema: self.plan.logical.schema() }
    }

    /// This frame with more plan on top.
    fn extend(
        &self,
        step: impl FnOnce(LogicalPlanBuilder) -> datafusion::common::Result<LogicalPlanBuilder>,
    ) -> Result<Self> {
        let plan =
            step(LogicalPlanBuilder::new_from_arc(self.plan.logical.clone())).and_then(LogicalPlanBuilder::build);
        Self::new(&self.session, plan.engine()?)
    }

    /// The session that runs this frame.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// The names, types and metadata of the columns.
    pub fn schema(&self) -> SchemaRef {
        self.plan.schema()
    }

    /// The names of the columns.
    pub fn columns(&self) -> Vec<String> {
        self.plan.logical.schema().fields().iter().map(|field| field.name().clone()).collect()
    }

    /// Names this frame for [`Session::sql`], replacing any view of that name.
    pub fn create_view(&self, name: &str) {
        self.session.views.lock().insert(name.into(), LogicalPlan::clone(&self.plan.logical));
    }

    /// [`Self::persist`] in memory and on disk.
    #[must_use = "the returned frame is the cached one"]
    pub fn cache(&self) -> Self {
        self.persist(StorageLevel::MemoryAndDisk)
    }

    /// A frame that keeps each partition from when it is first computed until the last frame that uses it is
    /// dropped. Rows that come out of a join or an aggregation are sorted first, which gives them stable positions.
    #[must_use = "the returned frame is the cached one"]
    pub fn persist(&self, level: StorageLevel) -> Self {
        self.stored(level, true)
    }

    pub(crate) fn stored(&self, level: StorageLevel, canonical: bool) -> Self {
        let source = Arc::new(CachedSource::new(self.plan.clone(), level, canonical));
        Self::scan(&self.session, source).expect("a frame's columns have distinct names, so they can be scanned")
    }

    /// A frame whose rows have the same partitions and order in every action and every run: this one, or a
    /// cache of it if it shuffles.
    #[must_use]
    pub fn stable(&self) -> Self {
        if self.plan.is_partitioned() { self.clone() } else { self.cache() }
    }

    /// A name for a working column that no column has.
    pub fn unused_name(&self, stem: &str) -> String {
        let (mut name, taken) = (format!("_{stem}"), self.columns());
        while taken.contains(&name) {
            name.push('_');
        }
        name
    }
}

impl fmt::Debug for DataFrame {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let columns: Vec<_> =
            self.schema().fields().iter().map(|field| format!("{}: {}", field.name(), field.data_type())).collect();
        write!(formatter, "DataFrame[{}]", columns.join(", "))
    }
}
