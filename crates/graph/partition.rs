//! Where edges lie before they are built into blocks.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::datatypes::{DataType, Field, Schema};
use foldhash::quality::FixedState;
use serde::{Deserialize, Serialize};
use tindra_core::pass::{Partition, Pass, Reduce};
use tindra_core::{DataFrame, MakeSteps, column};
use tindra_kernels::graph::EdgeList;
use tindra_model::{Result, Step};

use crate::id::Id;
use crate::operators::ENDS;
use crate::{Graph, build};

tindra_model::choices! {
    /// How [`Graph::partition_by`] divides edges. Parallel edges always stay together.
    #[derive(Serialize, Deserialize)]
    pub enum PartitionStrategy {
        /// By `src`, as GraphX's `EdgePartition1D`.
        Source = "source",
        /// On a grid of `src` and `dst`, as `EdgePartition2D`. A vertex is then in at most about twice the square root
        /// of the number of partitions.
        TwoDimensional = "2d",
        /// By a hash of both ends, as `RandomVertexCut`. This is the most even.
        Hash = "hash",
    }
}

impl PartitionStrategy {
    /// From the hashes of the ends.
    fn place(self, src: u64, dst: u64, count: u64) -> u64 {
        match self {
            Self::Source => src % count,
            Self::Hash => (src ^ dst.rotate_left(32)) % count,
            // The grid's columns may differ in length by one, so each is chosen in proportion to its length.
            Self::TwoDimensional => {
                let columns = count.isqrt();
                let column = (src % count * columns + columns - 1) / count;
                let (first, end) = (count * column / columns, count * (column + 1) / columns);
                first + dst % (end - first)
            }
        }
    }
}

fn hashes(ids: &ArrayRef) -> Vec<u64> {
    let hash = |id: &[u8]| FixedState::default().hash_one(id);
    if ids.data_type().is_integer() {
        i64::bytes(ids).map(hash).collect()
    } else {
        String::bytes(ids).map(hash).collect()
    }
}

#[derive(Serialize, Deserialize)]
struct Place {
    strategy: PartitionStrategy,
    count: u64,
    name: String,
}

impl MakeSteps for Place {
    fn steps(self: Arc<Self>, _: &Schema) -> Result<Vec<Step>> {
        Ok(vec![Step::column(
            ENDS.map(String::from).into(),
            Field::new(&self.name, DataType::Int64, true),
            move |ends| {
                let pairs = hashes(&ends[0]).into_iter().zip(hashes(&ends[1]));
                Ok(Arc::new(Int64Array::from_iter_values(
                    pairs.map(|(src, dst)| self.strategy.place(src, dst, self.count) as i64),
                )))
            },
        )])
    }
}

#[derive(Serialize, Deserialize)]
struct Sizes;

impl Reduce for Sizes {
    /// The edges and the distinct vertices of each partition.
    type Output = Vec<(i64, i64)>;

    fn zero(&self) -> Self::Output {
        vec![]
    }

    fn merge(&self, sizes: &mut Self::Output, later: Self::Output) -> Result<()> {
        sizes.extend(later);
        Ok(())
    }
}

impl Pass for Sizes {
    type Block = EdgeList;
    type Scratch = ();

    fn add(&self, sizes: &mut Self::Output, edges: &EdgeList, _: Partition, _: &mut ()) -> Result<()> {
        let ends: foldhash::HashSet<u32> = edges.src.iter().chain(&edges.dst).copied().collect();
        self.merge(sizes, vec![(edges.src.len() as i64, ends.len() as i64)])
    }
}

impl Graph {
    /// The same graph with its edge frame in this many partitions. No result depends on them.
    pub fn partition_by(&self, strategy: PartitionStrategy, partitions: usize) -> Result<Self> {
        let (edges, count) = (self.edges()?, partitions.max(1) as u64);
        let name = edges.unused_name("partition");
        let place = Place { strategy, count, name: name.clone() };
        self.with_edges(edges.apply_all("partition_by", place)?.repartition_to(partitions, &name)?.drop([name])?)
    }

    /// A row for each `partition` of the edges: its number of `edges`, its `load` (that over the mean), and the number
    /// of `vertices` that it touches.
    pub fn partition_balance(&self) -> Result<DataFrame> {
        let (edges, vertices): (Vec<i64>, Vec<i64>) = build::index(self, None)?.1.run(&Sizes)?.into_iter().unzip();
        let mean = edges.iter().sum::<i64>().max(1) as f64 / edges.len() as f64;
        let load = column(edges.iter().map(|&count| count as f64 / mean));
        self.session().from_columns([
            ("partition", column(0..edges.len() as i64)),
            ("edges", column(edges)),
            ("load", load),
            ("vertices", column(vertices)),
        ])
    }
}

tindra_core::register! { steps: Place; pass: Sizes; }
