//! Graphs for tests and benchmarks, made as they are read.

use std::sync::Arc;

use arrow::array::{AsArray, Int64Array};
use arrow::datatypes::{DataType, Field, Int64Type, Schema};
use serde::{Deserialize, Serialize};
use tindra_core::{MakeSteps, Session};
use tindra_kernels::random::{Purpose, Stream};
use tindra_model::{Error, Result, Step};

use crate::Graph;

/// Where the Graph500 shares of the four quarters, 0.57, 0.19, 0.19 and 0.05, end.
const QUARTERS: [f64; 3] = [0.57, 0.76, 0.95];

/// The source in the high half and the destination in the low.
fn rmat_edge(draws: Stream, scale: u32) -> i64 {
    let quarter = |level: u32| QUARTERS.iter().filter(|&&end| draws.unit(level.into()) >= end).count() as u64;
    let (src, dst) =
        (0..scale).map(quarter).fold((0, 0), |(src, dst), quarter| (2 * src + quarter / 2, 2 * dst + quarter % 2));
    // Each step is one to one, and together they scatter the hubs, which would otherwise have the small ids.
    let mix = |id: u64, odd: u64| {
        Some(id.wrapping_mul(odd) & ((1 << scale) - 1)).map_or(0, |id| id ^ (id >> scale.div_ceil(2)))
    };
    let scatter = |id: u64| [0x9E37_79B9, 0x85EB_CA6B].into_iter().fold(id, mix);
    (scatter(src) << 32 | scatter(dst)) as i64
}

#[derive(Serialize, Deserialize)]
struct Rmat {
    scale: u32,
    seed: u64,
}

impl MakeSteps for Rmat {
    fn steps(self: Arc<Self>, _: &Schema) -> Result<Vec<Step>> {
        let (draws, scale) = (Stream::new(self.seed, Purpose::Edges), self.scale);
        Ok(vec![Step::column(vec!["id".into()], Field::new("ends", DataType::Int64, true), move |ids| {
            let ends: Int64Array =
                ids[0].as_primitive::<Int64Type>().unary(|nth| rmat_edge(draws.fork(nth as u64), scale));
            Ok(Arc::new(ends))
        })])
    }
}

tindra_core::register! { steps: Rmat; }

impl Graph {
    /// A random graph with hubs (R-MAT, with the parameters of Graph500) on ids below `2^scale`.
    pub fn rmat(session: &Session, scale: u32, edges: u64, seed: u64) -> Result<Self> {
        if !(1..=31).contains(&scale) {
            return Err(Error::parameter(format!("scale must be from 1 to 31, not {scale}")));
        }
        Self::from_edges(
            session
                .range(edges)?
                .apply_all("rmat", Rmat { scale, seed })?
                .select_expr(["ends DIV 4294967296 AS src", "ends % 4294967296 AS dst"])?,
        )
    }

    /// Vertices numbered row by row, each with an edge to the next in its row and to the next in its column.
    pub fn grid(session: &Session, rows: u32, columns: u32) -> Result<Self> {
        let count = u64::from(rows) * u64::from(columns);
        if !(1..u32::MAX.into()).contains(&count) {
            return Err(Error::parameter(format!("a grid must have from 1 to {} vertices, not {count}", u32::MAX - 1)));
        }
        let vertices = session.range(count)?;
        let along = |step: u32, has_next: String| {
            vertices.filter(&*has_next)?.select_expr(["id AS src".into(), format!("id + {step} AS dst")])
        };
        let edges = along(1, format!("(id + 1) % {columns} > 0"))?
            .union(&along(columns, format!("id + {columns} < {count}"))?)?;
        Self::new(vertices.clone(), edges)
    }
}
