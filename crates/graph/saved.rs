//! A graph on disk: its vertices in order of id, and its edges between their positions.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::compute::{TakeOptions, take};
use arrow::datatypes::{DataType, Field};
use tindra_core::expr::col;
use tindra_core::{DataFrame, Session};
use tindra_model::{Error, ErrorKind, Result, Step, atomic};

use crate::Graph;
use crate::operators::ENDS;

const MARK: &str = "tindra-graph";
const VERSION: u32 = 1;

/// The edges with both ends replaced.
fn with_ends(
    edges: &DataFrame,
    data_type: &DataType,
    replace: impl Fn(&ArrayRef) -> Result<ArrayRef> + Clone + Send + Sync + 'static,
) -> Result<DataFrame> {
    ENDS.into_iter().try_fold(edges.clone(), |edges, end| {
        let (name, replace) = (edges.unused_name(end), replace.clone());
        let step =
            Step::column(vec![end.into()], Field::new(&name, data_type.clone(), true), move |ends| replace(&ends[0]));
        edges.apply("graph", step)?.with_column(end, col(&name))?.drop([name])
    })
}

impl Graph {
    /// Writes the graph, with all its columns, as a new folder. Loading it then maps no ids.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        atomic::create_folder(path.as_ref(), |draft| {
            let vertices = self.indexed()?.vertices.clone();
            let positions = move |ids: &ArrayRef| {
                Ok(Arc::new(Int64Array::from_iter_values(vertices.indices(ids, "id")?.into_iter().map(i64::from)))
                    as ArrayRef)
            };
            self.vertices()?.write_parquet(draft.join("vertices.parquet"))?;
            with_ends(&self.edges()?, &DataType::Int64, positions)?.write_parquet(draft.join("edges.parquet"))?;
            std::fs::write(draft.join(MARK), format!("{VERSION}\n")).map_err(|cause| Error::file(path.as_ref(), cause))
        })
    }

    /// Opens a folder that [`Self::save`] wrote.
    pub fn load(session: &Session, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let refusal = |why: &str| Err(Error::new(ErrorKind::Format, format!("{}: {why}", path.display())));
        match std::fs::read_to_string(path.join(MARK)).ok().and_then(|text| text.trim().parse().ok()) {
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
        let ids = graph.vertex_table()?.ids().clone();
        let edges = with_ends(&numbered, &graph.id_type(), move |positions| {
            Ok(take(&ids, positions, Some(TakeOptions { check_bounds: true }))?)
        })?;
        Ok(Self { edges, ..graph })
    }
}
