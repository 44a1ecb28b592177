//! Rust functions on columns, as stages use them.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::logical_expr::{self as df, LogicalPlan, Projection};
use serde::{Deserialize, Serialize};
use tindra_model::{Error, Result, Step, schema};

use super::DataFrame;
use super::columns::named;
use crate::pass::Portable;
use crate::plan::{Origin, Plan, call};
use crate::remote::{Recipe, Site, wire};

/// Makes steps on whichever machine runs them, since their closures cannot travel; see [`DataFrame::apply_all`].
pub trait MakeSteps: Portable {
    /// The steps for a frame with these columns, the same each time.
    fn steps(self: Arc<Self>, input: &Schema) -> Result<Vec<Step>>;
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Remake<M: MakeSteps>(Arc<M>, #[serde(with = "wire::schema")] SchemaRef);

impl<M: MakeSteps> Recipe for Remake<M> {
    type Made = Vec<Step>;

    fn make(self, _: &Site) -> Result<Vec<Step>> {
        self.0.steps(&self.1)
    }
}

impl DataFrame {
    /// Adds the column that `step` computes, or keeps the rows that it chooses. A column that no action
    /// uses is never computed. `name` is what `explain` calls the step.
    pub fn apply(&self, name: &str, step: Step) -> Result<Self> {
        self.apply_from(name, step, None)
    }

    /// Applies each step of `maker` in turn. Unlike [`Self::apply`], this runs on a cluster too.
    pub fn apply_all(&self, name: &str, maker: impl MakeSteps) -> Result<Self> {
        let maker = Arc::new(maker);
        self.apply_made(name, maker.clone().steps(&self.schema())?, || Ok(maker))
    }

    /// The same for steps that are at hand. `maker`, which makes them again, is called only on a cluster.
    #[doc(hidden)]
    pub fn apply_made<M: MakeSteps>(
        &self,
        name: &str,
        steps: Vec<Step>,
        maker: impl FnOnce() -> Result<Arc<M>>,
    ) -> Result<Self> {
        let origin = match &self.plan.engine.remote {
            Some(remote) => Some((remote.cluster.session(), remote.define(Remake(maker()?, self.schema()))?)),
            None => None,
        };
        steps.into_iter().enumerate().try_fold(self.clone(), |frame, (index, step)| {
            frame.apply_from(
                name,
                step,
                origin.clone().map(|(driver, steps)| Origin { driver, steps, index, as_struct: false }),
            )
        })
    }

    fn apply_from(&self, name: &str, step: Step, origin: Option<Origin>) -> Result<Self> {
        let mut inputs = step.inputs.iter().map(|input| self.scope().column(input)).collect::<Result<Vec<_>>>()?;
        if inputs.is_empty() {
            return Err(Error::parameter(format!("{name} must take at least one column")));
        }
        let Some(output) = step.output else {
            let keep = call(name, Field::new("", DataType::Boolean, true), step.function, None, origin).call(inputs);
            return self.extend(|plan| plan.filter(keep));
        };
        schema::append(&self.schema(), [output.clone()])?;
        let (column, function) = (output.name().clone(), call(name, output, step.function, step.as_struct, origin));
        let Some((below, unassembled)) = self.unassembled(&step.inputs[0]).filter(|_| step.reads_vector) else {
            return self.with_resolved_column(&column, function.call(inputs));
        };
        inputs[0] = unassembled;
        let added = named(&column, function.call(inputs));
        self.project(below.input.clone(), below.expr.iter().cloned().chain([added]).collect())
    }

    /// The named columns, which may repeat, under the names `0`, `1` and so on. A vector that an assembler
    /// has just made comes as a struct of its positions, which spares the copy.
    pub fn select_unassembled<S: AsRef<str>>(&self, columns: impl IntoIterator<Item = S>) -> Result<Self> {
        let below = self.top_projection();
        let column = |(position, name): (usize, S)| {
            let (name, plain) = (name.as_ref(), self.scope().column(name.as_ref())?);
            let value = self
                .definition(name)
                .map_or(plain, |value| Plan::without_assembly(value).unwrap_or_else(|| value.clone().unalias()));
            Ok(value.alias(position.to_string()))
        };
        let columns = columns.into_iter().enumerate().map(column).collect::<Result<_>>()?;
        self.project(below.map_or(&self.plan.logical, |below| &below.input).clone(), columns)
    }

    fn top_projection(&self) -> Option<&Projection> {
        match &*self.plan.logical {
            LogicalPlan::Projection(projection) => Some(projection),
            _ => None,
        }
    }

    /// How the projection on top computes a column.
    fn definition(&self, name: &str) -> Option<&df::Expr> {
        let below = self.top_projection()?;
        Some(&below.expr[below.schema.fields().find(name)?.0])
    }

    fn unassembled(&self, name: &str) -> Option<(&Projection, df::Expr)> {
        Some((self.top_projection()?, Plan::without_assembly(self.definition(name)?)?))
    }
}
