//! What a vertex's own edges tell of it.

use std::sync::Arc;

use arrow::array::{ListArray, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::take;
use arrow::datatypes::Field;
use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Partition, Pass, Reduce};
use tindra_kernels::graph::{EdgeList, Whole};
use tindra_model::{Error, Result};

use crate::build::{Gathered, Lists, OnWhole, Order};
use crate::graph::counts;
use crate::{EdgeDirection, Graph, PathDirection};

#[derive(Serialize, Deserialize)]
struct Count {
    vertices: usize,
    /// Whether sources, and destinations, count.
    ends: [bool; 2],
}

impl Reduce for Count {
    type Output = Vec<u64>;

    fn zero(&self) -> Vec<u64> {
        vec![0; self.vertices]
    }

    fn merge(&self, degrees: &mut Vec<u64>, later: Vec<u64>) -> Result<()> {
        degrees.iter_mut().zip(later).for_each(|(ours, theirs)| *ours += theirs);
        Ok(())
    }
}

impl Pass for Count {
    type Block = EdgeList;
    type Scratch = ();
    const ANY_ORDER: bool = true;

    fn add(&self, degrees: &mut Vec<u64>, edges: &EdgeList, _: Partition, _: &mut ()) -> Result<()> {
        for (ends, _) in [&edges.src, &edges.dst].into_iter().zip(self.ends).filter(|(_, counts)| *counts) {
            ends.iter().for_each(|&vertex| degrees[vertex as usize] += 1);
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
struct Neighbours;

impl Reduce for Neighbours {
    /// The length of each list, and the lists end to end.
    type Output = (Vec<usize>, Vec<u32>);

    fn zero(&self) -> Self::Output {
        Default::default()
    }

    fn merge(&self, (lengths, far_ends): &mut Self::Output, later: Self::Output) -> Result<()> {
        lengths.extend(later.0);
        far_ends.extend(later.1);
        Ok(())
    }
}

impl Pass for Neighbours {
    type Block = Lists<()>;
    type Scratch = ();

    fn add(&self, (lengths, far_ends): &mut Self::Output, lists: &Lists<()>, _: Partition, _: &mut ()) -> Result<()> {
        for list in lists.vertices().map(|vertex| lists.of(vertex)) {
            lengths.push(list.len());
            far_ends.extend(list.iter().map(|next| next.vertex));
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
struct Cores;

impl OnWhole for Cores {
    type Weight = ();
    type Output = Vec<u32>;

    fn run(&self, graph: &Whole<()>, _: usize, _: usize) -> Vec<u32> {
        graph.cores()
    }
}

tindra_core::register! { pass: Count, Neighbours; tasks: Gathered<Cores>; }

impl Graph {
    pub(crate) fn count_edges(&self, direction: EdgeDirection) -> Result<Vec<u64>> {
        let graph = self.indexed()?;
        graph.edges().run(&Count {
            vertices: graph.vertices.count(),
            ends: [direction != EdgeDirection::In, direction != EdgeDirection::Out],
        })
    }

    fn degree_column(&self, name: &str, direction: EdgeDirection) -> Result<DataFrame> {
        self.check_outputs([name])?;
        self.result(&self.indexed()?.vertices, [(name, counts(self.count_edges(direction)?))])
    }

    /// Adds `degree`: the number of edges at each vertex, in which a loop counts twice.
    pub fn degrees(&self) -> Result<DataFrame> {
        self.degree_column("degree", EdgeDirection::Both)
    }

    /// Adds `in_degree`: the number of edges that end at each vertex.
    pub fn in_degrees(&self) -> Result<DataFrame> {
        self.degree_column("in_degree", EdgeDirection::In)
    }

    /// Adds `out_degree`: the number of edges that start at each vertex.
    pub fn out_degrees(&self) -> Result<DataFrame> {
        self.degree_column("out_degree", EdgeDirection::Out)
    }

    /// Adds `neighbors`: a list with the id at the far end of each of a vertex's edges, ascending.
    pub fn collect_neighbors(&self, direction: EdgeDirection) -> Result<DataFrame> {
        self.check_outputs(["neighbors"])?;
        let graph = self.lists::<()>(None, direction.as_paths(), Order::Sorted)?;
        let (vertices, (lengths, far_ends)) = (&graph.vertices, graph.blocks.run(&Neighbours)?);
        if i32::try_from(far_ends.len()).is_err() {
            return Err(Error::data("the lists would hold over 2^31 ids; group the edges by one end instead"));
        }
        let (offsets, far_ends) = (OffsetBuffer::from_lengths(lengths), UInt32Array::from(far_ends));
        let item = Arc::new(Field::new_list_field(vertices.ids().data_type().clone(), true));
        let lists = ListArray::try_new(item, offsets, take(vertices.ids(), &far_ends, None)?, None)?;
        self.result(vertices, [("neighbors", Arc::new(lists) as _)])
    }

    /// Adds `core`: the largest `k` for which a vertex is in a subgraph whose vertices all have `k` neighbours or more.
    /// Direction, loops and parallel edges are ignored.
    pub fn k_core(&self) -> Result<DataFrame> {
        self.check_outputs(["core"])?;
        let (vertices, cores) = self.on_whole((None, PathDirection::Undirected, Order::Simple), |_| Ok(Cores))?;
        self.result(&vertices, [("core", counts(cores.into_iter().map(u64::from)))])
    }
}
