//! Our own nodes of a physical plan, as bytes and back.

use std::sync::Arc;

use datafusion::physical_plan::ExecutionPlan;
use serde::{Deserialize, Serialize};
use tindra_model::Result;

use super::scan_exec::{ScanExec, Scanned};
use crate::remote::{Order, WorkExec, Worker, wire};

#[derive(Serialize, Deserialize)]
enum Node {
    Work(Arc<Order>),
    Scan(Scanned),
}

/// `None` if the node is not one of ours.
pub fn describe_node(node: &Arc<dyn ExecutionPlan>) -> Option<Result<Vec<u8>>> {
    let work = node.downcast_ref::<WorkExec>().map(|work| Node::Work(work.order()));
    Some(wire::encode(&work.or_else(|| node.downcast_ref::<ScanExec>()?.described().map(Node::Scan))?))
}

impl Worker {
    /// The reverse of [`describe_node`].
    pub fn node(
        self: &Arc<Self>,
        described: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
    ) -> Result<Arc<dyn ExecutionPlan>> {
        match wire::decode(described)? {
            Node::Work(order) => Ok(WorkExec::over(order, inputs[0].clone(), Some(self.clone()))),
            Node::Scan(scan) => scan.remake(self),
        }
    }
}
