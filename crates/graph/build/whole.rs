//! Algorithms that wander between blocks. Each machine that takes part holds all the blocks, whatever its budget.

use serde::{Deserialize, Serialize};
use tindra_core::pass::{Portable, Prepared, Tasks};
use tindra_kernels::graph::{Ranges, Weight, Whole};
use tindra_model::Result;

use super::{Lists, Order, Vertices, Weights};
use crate::{Graph, PathDirection};

/// Work on a whole graph.
pub(crate) trait OnWhole: Portable {
    type Weight: Weight;
    type Output: Portable;

    /// Whether machines can share it.
    const DIVIDES: bool = false;

    /// Does one of `parts` shares of it.
    fn run(&self, graph: &Whole<Self::Weight>, part: usize, parts: usize) -> Self::Output;
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Gathered<J: OnWhole> {
    job: J,
    ranges: Ranges,
    parts: usize,
}

impl<J: OnWhole> Tasks for Gathered<J> {
    type Block = Lists<J::Weight>;
    type Shared = Whole<J::Weight>;
    type Output = J::Output;

    fn count(&self) -> usize {
        self.parts
    }

    fn working_bytes(&self) -> usize {
        0
    }

    fn share(&self, blocks: &[&Self::Block]) -> Self::Shared {
        Whole::new(self.ranges, blocks.iter().copied().cloned().collect())
    }

    fn run(&self, graph: &Self::Shared, part: usize) -> Result<J::Output> {
        Ok(self.job.run(graph, part, self.parts))
    }
}

impl Graph {
    /// The result of each share of `job`; there is one unless it divides.
    pub(crate) fn on_blocks<J: OnWhole>(
        &self,
        ranges: Ranges,
        blocks: &Prepared<Lists<J::Weight>>,
        job: J,
    ) -> Result<Vec<J::Output>> {
        let parts = if J::DIVIDES { self.session().machines()? } else { 1 };
        blocks.run_tasks(&Gathered { job, ranges, parts }, None)
    }

    /// The vertices, and the result of a job that does not divide.
    pub(crate) fn on_whole<J: OnWhole>(
        &self,
        (weights, direction, order): (Option<Weights>, PathDirection, Order),
        job: impl FnOnce(&Vertices) -> Result<J>,
    ) -> Result<(Vertices, J::Output)> {
        let graph = self.lists(weights, direction, order)?;
        Ok((
            graph.vertices.clone(),
            self.on_blocks(graph.vertices.ranges(), &graph.blocks, job(&graph.vertices)?)?.remove(0),
        ))
    }
}
