//! A graph on disk: its vertices in order of id, and its edges between their positions.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, Int64Array};
use arrow::compute::{TakeOptions, take};
use arrow::datatypes::{DataType, Field, Schema};
use serde::{Deserialize, Serialize};
use tindra_core::expr::col;
use tindra_core::{DataFrame, MakeSteps, Session};
use tindra_kernels::graph::{Interner, Keys};
use tindra_model::{Error, ErrorKind, Result, Step, atomic, storage};

use crate::Graph;
use crate::build::interned;
use crate::id::Id;
use crate::operators::ENDS;

const MARK: &str = "tindra-graph";
const VERSION: u32 = 1;

/// Gives each end of an edge as its position among the vertices, or the reverse.
#[derive(Serialize, Deserialize)]
struct Translate {
    ids: Arc<Keys>,
    is_text: bool,
    to_positions: bool,
    names: [String; 2],
    #[serde(skip)]
    positions: OnceLock<Interner>,
}

fn bytes(ids: &ArrayRef) -> Box<dyn Iterator<Item = &[u8]> + '_> {
    if ids.data_type().is_integer() { Box::new(i64::bytes(ids)) } else { Box::new(String::bytes(ids)) }
}

impl MakeSteps for Translate {
    fn steps(self: Arc<Self>, _: &Schema) -> Result<Vec<Step>> {
        let keys = self.ids.starting_at(0).take_while(|_| !self.to_positions);
        let ids = if self.is_text { String::from_bytes(keys) } else { i64::from_bytes(keys) };
        let step = |(end, name): (&str, &String)| {
            let (all, ids) = (self.clone(), ids.clone());
            let output =
                Field::new(name, if self.to_positions { DataType::Int64 } else { ids.data_type().clone() }, true);
            Step::column(vec![end.into()], output, move |ends| {
                if !all.to_positions {
                    return Ok(take(&ids, &ends[0], Some(TakeOptions { check_bounds: true }))?);
                }
                let mut positions = vec![];
                all.positions.get_or_init(|| interned(all.ids.starting_at(0))).find(bytes(&ends[0]), &mut positions);
                Ok(Arc::new(Int64Array::from_iter_values(positions.into_iter().map(i64::from))))
            })
        };
        Ok(ENDS.into_iter().zip(&self.names).map(step).collect())
    }
}

tindra_core::register! { steps: Translate; }

/// The edges with both ends translated by the vertices' ids.
fn with_ends(edges: &DataFrame, ids: &ArrayRef, to_positions: bool) -> Result<DataFrame> {
    let (names, is_text) = (ENDS.map(|end| edges.unused_name(end)), !ids.data_type().is_integer());
    let ids = interned(bytes(ids)).keys().clone();
    let both = edges.apply_all(
        "graph",
        Translate { ids, is_text, to_positions, names: names.clone(), positions: OnceLock::new() },
    )?;
    ENDS.into_iter().zip(names).try_fold(both, |edges, (end, name)| edges.with_column(end, col(&name))?.drop([name]))
}

impl Graph {
    /// Writes the graph, with all its columns, as a new folder. Loading it then maps no ids.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        atomic::create_folder(path.as_ref(), |draft| {
            self.vertices()?.write_parquet(draft.join("vertices.parquet"))?;
            with_ends(&self.edges()?, self.indexed()?.vertices.ids(), true)?
                .write_parquet(draft.join("edges.parquet"))?;
            std::fs::write(draft.join(MARK), format!("{VERSION}\n")).map_err(|cause| Error::file(path.as_ref(), cause))
        })
    }

    /// Opens a folder that [`Self::save`] wrote.
    pub fn load(session: &Session, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let refusal = |why: &str| Err(Error::new(ErrorKind::Format, format!("{}: {why}", path.display())));
        let mark = path.join(MARK);
        let mark = if storage::is_file(&mark)? { storage::read(&mark, 64)? } else { vec![] };
        match String::from_utf8_lossy(&mark).trim().parse().ok() {
            Some(1..=VERSION) => {}
            Some(version) => {
                return refusal(&format!(
                    "the graph has format version {version}, but this Tindra reads up to {VERSION}; upgrade Tindra"
                ));
            }
            None => return refusal("this is not a saved graph; give the folder that `save` wrote"),
        }
        let (vertices, numbered) =
            (session.read_parquet(path.join("vertices.parquet"))?, session.read_parquet(path.join("edges.parquet"))?);
        let graph = Self { numbered: Some(numbered.clone()), ..Self::new(vertices, numbered.clone())? };
        let edges = with_ends(&numbered, graph.vertex_table()?.ids(), false)?;
        Ok(Self { edges, ..graph })
    }
}
