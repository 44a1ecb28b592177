//! A graph from its files, with ids of one type wherever they stand.

use std::path::{Path, PathBuf};

use clap::Args;
use tindra::arrow::datatypes::Field;
use tindra::ml::schema::is_text;
use tindra::prelude::*;

use crate::files::Input;

/// The columns that hold ids, in either file.
const EDGE_IDS: &[&str] = &["src", "dst"];
const VERTEX_IDS: &[&str] = &["id"];

#[derive(Args)]
pub struct GraphFiles {
    /// A table with src and dst columns, or a .txt file of `src dst [weight]` lines
    #[arg(long, value_name = "PATH")]
    pub edges: PathBuf,
    /// A table with an id column, or a .txt file of ids [default: the ids that the edges use]
    #[arg(long, value_name = "PATH")]
    vertices: Option<PathBuf>,
    /// What to do with an edge whose end is not a vertex: error, add or drop
    #[arg(long, default_value = "error", value_name = "HOW")]
    missing_vertices: MissingVertices,
}

/// With `as_text`, ids are read as they are spelt: `1.10` is not a number, nor `NA` a null.
fn read(session: &Session, input: &Input, path: &Path, format: Option<Format>, as_text: bool) -> Result<DataFrame> {
    let is_id = |field: &Field| EDGE_IDS.iter().chain(VERTEX_IDS).any(|name| name == field.name());
    input.read_keeping_text(session, path, format.or(Format::of_edges(path)), |field| as_text && is_id(field))
}

fn read_vertices(session: &Session, input: &Input, path: &Path, as_text: bool) -> Result<DataFrame> {
    let format = input.format.filter(|&format| format != Format::EdgeList);
    let table = read(session, &input.for_part(true), path, format, as_text)?;
    if table.columns() == ["src"] { table.with_column_renamed("src", "id") } else { Ok(table) }
}

/// The ids in a file of vertices, as they are spelt.
pub fn listed_ids(session: &Session, input: &Input, path: &Path) -> Result<Vec<String>> {
    read_vertices(session, input, path, true)?.values("id")
}

fn id_fields(table: &DataFrame, names: &[&str]) -> Vec<Field> {
    names.iter().filter_map(|name| table.schema().field_with_name(name).ok().cloned()).collect()
}

/// The table with its ids as integers, if they are. Tools such as pandas write those as `7.0` in a column with a gap.
fn with_integers(mut table: DataFrame, names: &[&str]) -> Result<Option<DataFrame>> {
    for field in id_fields(&table, names) {
        let (name, kind) = (field.name(), field.data_type());
        if kind.is_integer() || kind.is_null() {
            continue;
        }
        if !kind.is_floating() || table.filter(&*format!("{name} % 1 <> 0 OR abs({name}) > 9e15"))?.first()?.is_some() {
            return Ok(None);
        }
        table = table.with_column(name, col(name).cast(DataType::Int64))?;
    }
    Ok(Some(table))
}

impl GraphFiles {
    /// The edges, and then the vertices if they have a file.
    fn tables(&self, session: &Session, input: &Input, as_text: bool) -> Result<Vec<DataFrame>> {
        let for_edges = if self.vertices.is_some() { input.for_part(false) } else { input.clone() };
        let edges = read(session, &for_edges, &self.edges, input.format, as_text)?;
        let vertices = self.vertices.iter().map(|path| read_vertices(session, input, path, as_text));
        [Ok(edges)].into_iter().chain(vertices).collect()
    }

    /// Its ids are integers if all of them are, and otherwise text.
    pub fn load(&self, session: &Session, input: &Input) -> Result<Graph> {
        let (mut tables, ids) = (self.tables(session, input, false)?, [EDGE_IDS, VERTEX_IDS]);
        let mut fields = tables.iter().zip(ids).flat_map(|(table, names)| id_fields(table, names));
        if !fields.all(|field| is_text(field.data_type())) {
            let whole = tables.iter().zip(ids).map(|(table, names)| with_integers(table.clone(), names));
            tables = whole.collect::<Result<Option<_>>>()?.map_or_else(|| self.tables(session, input, true), Ok)?;
        }
        let edges = tables.remove(0);
        let graph = match tables.pop() {
            Some(vertices) => Graph::new(vertices, edges)?,
            None => Graph::from_edges(edges)?,
        };
        Ok(graph.missing_vertices(self.missing_vertices))
    }
}
