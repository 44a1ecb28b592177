//! Components. The weak ones take one pass over the edge list, with no adjacency lists built.

use serde::{Deserialize, Serialize};
use tindra_core::DataFrame;
use tindra_core::pass::{Partition, Pass, Reduce};
use tindra_kernels::graph::{Components, EdgeList, Whole};
use tindra_model::Result;

use crate::build::{Gathered, OnWhole, Order};
use crate::{Graph, PathDirection};

const OUTPUT: &str = "component";

impl Graph {
    /// Adds `component`: the smallest id among the vertices that edges in either direction connect to each vertex.
    pub fn connected_components(&self) -> Result<DataFrame> {
        self.check_outputs([OUTPUT])?;
        let graph = self.indexed()?;
        let smallest = graph.edges().run(&Connect { vertices: graph.vertices.count() })?.into_labels();
        self.result(&graph.vertices, [(OUTPUT, graph.vertices.ids_of(smallest)?)])
    }

    /// Adds `component`: the smallest id among the vertices that each vertex has paths both to and from.
    pub fn strongly_connected_components(&self) -> Result<DataFrame> {
        self.check_outputs([OUTPUT])?;
        let (vertices, smallest) = self.on_whole((None, PathDirection::From, Order::Any), |_| Ok(Strong))?;
        self.result(&vertices, [(OUTPUT, vertices.ids_of(smallest)?)])
    }
}

#[derive(Serialize, Deserialize)]
struct Strong;

impl OnWhole for Strong {
    type Weight = ();
    type Output = Vec<u32>;

    fn run(&self, graph: &Whole<()>, _: usize, _: usize) -> Vec<u32> {
        graph.strong_components()
    }
}

#[derive(Serialize, Deserialize)]
struct Connect {
    vertices: usize,
}

impl Reduce for Connect {
    type Output = Components;

    fn zero(&self) -> Components {
        Components::new(self.vertices)
    }

    fn merge(&self, components: &mut Components, later: Components) -> Result<()> {
        components.merge(&later);
        Ok(())
    }
}

impl Pass for Connect {
    type Block = EdgeList;
    type Scratch = ();
    const ANY_ORDER: bool = true;

    fn add(&self, components: &mut Components, edges: &EdgeList, _: Partition, _: &mut ()) -> Result<()> {
        components.add(edges);
        Ok(())
    }
}

tindra_core::register! { pass: Connect; tasks: Gathered<Strong>; }
