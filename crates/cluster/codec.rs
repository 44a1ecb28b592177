//! Plans as bytes, with Tindra's nodes and functions in them.

use std::sync::Arc;

use ballista_core::serde::{BallistaCodec, BallistaLogicalExtensionCodec, BallistaPhysicalExtensionCodec};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result as DfResult, internal_datafusion_err};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{AggregateUDF, HigherOrderUDF, ScalarUDF, WindowUDF};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{AsExecutionPlan, PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use datafusion_proto::protobuf::PhysicalPlanNode;
use prost::Message;
use tindra_core::remote::{EngineResult, Library, Worker, describe_node, describe_scalar, external};
use tindra_model::Result;

use crate::{STACK_BYTES, failure};

/// Starts our nodes. Ballista's never start so, because no field has the number 0.
const OURS: u8 = 0;
/// The deepest plan, with its expressions, that a stack is sure to hold.
const MAX_DEPTH: usize = 2000;

/// A driver's has no worker, since it only encodes.
#[derive(Debug, Default)]
struct Codec {
    worker: Option<Arc<Worker>>,
    ballista: BallistaPhysicalExtensionCodec,
}

impl Codec {
    fn of(worker: &Arc<Worker>) -> Self {
        Self { worker: Some(worker.clone()), ..Self::default() }
    }

    fn worker(&self) -> DfResult<&Arc<Worker>> {
        self.worker.as_ref().ok_or_else(|| internal_datafusion_err!("a driver decodes no plans"))
    }
}

pub(crate) fn for_ballista(worker: &Arc<Worker>) -> BallistaCodec {
    BallistaCodec::new(Arc::new(BallistaLogicalExtensionCodec::default()), Arc::new(Codec::of(worker)))
}

fn expression_fits(expr: &Arc<dyn PhysicalExpr>, room: usize) -> bool {
    room > 0 && expr.children().into_iter().all(|part| expression_fits(part, room - 1))
}

fn fits(plan: &Arc<dyn ExecutionPlan>, room: usize) -> bool {
    let go_on = |fits| Ok(if fits { TreeNodeRecursion::Continue } else { TreeNodeRecursion::Stop });
    let own = plan.apply_expressions(&mut |expr| go_on(expression_fits(expr, room)));
    room > 0
        && !matches!(own, Ok(TreeNodeRecursion::Stop))
        && plan.children().into_iter().all(|input| fits(input, room - 1))
}

pub(crate) fn encode(plan: Arc<dyn ExecutionPlan>) -> Result<Vec<u8>> {
    stacker::maybe_grow(STACK_BYTES / 2, STACK_BYTES, || {
        if !fits(&plan, MAX_DEPTH) {
            return Err(failure(format!("the plan is nested more than {MAX_DEPTH} deep; cut it with checkpoint")));
        }
        PhysicalPlanNode::try_from_physical_plan(plan, &Codec::default()).map(|node| node.encode_to_vec()).engine()
    })
}

pub(crate) fn decode(worker: &Arc<Worker>, bytes: &[u8], context: &TaskContext) -> Result<Arc<dyn ExecutionPlan>> {
    let decode = || PhysicalPlanNode::try_decode(bytes)?.try_into_physical_plan(context, &Codec::of(worker));
    stacker::maybe_grow(STACK_BYTES / 2, STACK_BYTES, decode).engine()
}

macro_rules! functions {
    ($($kind:ty: $encode:ident, $decode:ident;)*) => {$(
        fn $encode(&self, function: &$kind, bytes: &mut Vec<u8>) -> DfResult<()> {
            function.describe().map(|described| bytes.extend(described)).map_err(external)
        }

        fn $decode(&self, name: &str, bytes: &[u8]) -> DfResult<Arc<$kind>> {
            <$kind>::find(name, bytes).map_err(external)
        }
    )*};
}

impl PhysicalExtensionCodec for Codec {
    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> DfResult<()> {
        let Some(described) = describe_node(&node) else { return self.ballista.try_encode(node, bytes, converter) };
        bytes.push(OURS);
        described.map(|described| bytes.extend(described)).map_err(external)
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> DfResult<Arc<dyn ExecutionPlan>> {
        match bytes {
            [OURS, described @ ..] => self.worker()?.node(described, inputs).map_err(external),
            _ => self.ballista.try_decode(bytes, inputs, context, converter),
        }
    }

    fn try_encode_udf(&self, function: &ScalarUDF, bytes: &mut Vec<u8>) -> DfResult<()> {
        describe_scalar(function).map(|described| bytes.extend(described)).map_err(external)
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> DfResult<Arc<ScalarUDF>> {
        self.worker()?.scalar(name, bytes).map_err(external)
    }

    functions! {
        AggregateUDF: try_encode_udaf, try_decode_udaf;
        WindowUDF: try_encode_udwf, try_decode_udwf;
        HigherOrderUDF: try_encode_higher_order_function, try_decode_higher_order_function;
    }
}
