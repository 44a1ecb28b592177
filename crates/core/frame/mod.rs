//! The lazy table.

mod actions;
mod cell;
mod columns;
mod group;
mod join;
mod matrix;
mod partitions;
mod reshape;
mod rows;
mod sample;
mod statistics;
mod steps;

use std::collections::HashSet;
use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

pub use actions::print;
use arrow::datatypes::SchemaRef;
pub use cell::{Cell, column};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
pub use group::GroupedData;
pub use join::JoinType;
pub use partitions::StorageLevel;
pub use steps::MakeSteps;
pub(crate) use steps::Remake;
use tindra_model::format::TableVersion;
use tindra_model::{Error, Result};

use crate::Session;
use crate::expr::Scope;
use crate::plan::{self, EngineResult, Plan, Source};

/// A table whose rows are computed when an action asks for them. Cloning is cheap.
///
/// Transformations check their columns at once and read nothing. Rows keep the order of their source until
/// a join or an aggregation, after which they have none unless sorted.
#[derive(Clone)]
pub struct DataFrame {
    session: Session,
    pub(crate) plan: Plan,
}

/// Fails if two of a frame's columns would have one name.
fn check_distinct(names: impl IntoIterator<Item: AsRef<str> + Eq + Hash>) -> Result<()> {
    let mut seen = HashSet::new();
    match names.into_iter().find_map(|name| seen.replace(name)) {
        Some(name) => Err(Error::schema(format!("two columns are named {:?}; give one an alias", name.as_ref()))),
        None => Ok(()),
    }
}

impl DataFrame {
    pub(crate) fn new(session: &Session, logical: LogicalPlan) -> Result<Self> {
        check_distinct(logical.schema().fields().iter().map(|field| field.name()))?;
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

    /// The Delta tables that the rows come from, each with its version.
    pub fn table_versions(&self) -> Vec<TableVersion> {
        self.plan.versions()
    }

    /// Names this frame for [`Session::sql`], replacing any view of that name.
    pub fn create_view(&self, name: &str) {
        self.session.views.lock().insert(name.into(), LogicalPlan::clone(&self.plan.logical));
    }

    /// Plans a query in which this frame is the table `name`, beside the session's views.
    pub fn sql(&self, name: &str, query: &str) -> Result<Self> {
        let mut views = self.session.views.lock().clone();
        views.insert(name.into(), LogicalPlan::clone(&self.plan.logical));
        Self::new(&self.session, plan::sql::query(&self.plan.engine, &views, query)?)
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
