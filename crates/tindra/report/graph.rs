//! A graph's shape, and an algorithm's result.

use arrow::array::RecordBatch;
use arrow::util::display::array_value_to_string;
use maud::{Html, html};

use super::charts::{Chart, Point, bars};
use super::{Report, SHOWN, card, figures, number, table};
use crate::prelude::*;

/// The columns in which algorithms name a vertex's group, rather than measure it.
const GROUPS: [&str; 4] = ["component", "label", "community", "nearest"];

/// An algorithm's own column.
fn last(result: &DataFrame) -> Result<DataFrame> {
    result.select(result.columns().pop().map(|name| col(name).alias("value")))
}

/// How often each whole number occurs, in their order.
fn frequencies(values: &DataFrame) -> Result<Vec<Point>> {
    let counts = values.group_by(["value"]).count()?.sort(["value"])?.cache();
    Ok(counts.values::<f64>("value")?.into_iter().zip(counts.values::<f64>("count")?).collect())
}

fn rows_of(batch: &RecordBatch) -> Result<Vec<Vec<String>>> {
    let cell = |column: &arrow::array::ArrayRef, row| {
        let text = array_value_to_string(column, row)?;
        Ok(text.parse().ok().filter(|_| column.data_type().is_floating()).map_or(text, number))
    };
    (0..batch.num_rows()).map(|row| batch.columns().iter().map(|column| cell(column, row)).collect()).collect()
}

fn top(title: &str, rows: &DataFrame, [name, value]: [&str; 2]) -> Result<Html> {
    let rows = rows.select([col(name).alias("name"), col(value).alias("value")])?.drop_nulls()?;
    let rows = rows.sort([col("value").desc(), col("name")])?.limit(SHOWN)?.cache();
    Ok(card(
        title,
        bars(&Vec::from_iter(rows.values::<String>("name")?.into_iter().zip(rows.values("value")?)), false)?,
    ))
}

impl Report {
    /// The numbers of vertices and edges, the distributions of degrees and of components' sizes, and the vertices of
    /// highest degree.
    pub fn graph(self, graph: &Graph) -> Result<Self> {
        let graph = graph.without_vertex_columns()?;
        let (degrees, components) = (graph.degrees()?, last(&graph.connected_components()?)?);
        let sizes = frequencies(&last(&components.group_by(["value"]).count()?)?)?;
        let by_degree = frequencies(&last(&degrees)?)?;
        let all = [
            ("vertices", graph.num_vertices()? as f64),
            ("edges", graph.num_edges()? as f64),
            ("without edges", by_degree.first().filter(|first| first.0 == 0.0).map_or(0.0, |first| first.1)),
            ("components", sizes.iter().map(|size| size.1).sum()),
            ("in the largest", sizes.last().map_or(0.0, |size| size.0)),
        ];
        let cards = vec![
            card("Degrees", Chart::new(["degree", "vertices"], by_degree).dots_by_powers()?),
            card("Sizes of components", Chart::new(["vertices", "components"], sizes).dots_by_powers()?),
            top("Highest degrees", &degrees, ["id", "degree"])?,
        ];
        Ok(self.section("Graph", figures(all.map(|(name, value)| (name, number(value)))), cards))
    }

    /// The first rows of an algorithm's result, and the top vertices or the largest groups by its last column.
    pub fn vertices(self, result: &DataFrame) -> Result<Self> {
        let (columns, schema) = (result.columns(), result.schema());
        let mut cards = vec![];
        match schema.fields().last().filter(|field| field.name() != "id" && schema.index_of("id").is_ok()) {
            Some(field) if GROUPS.contains(&field.name().as_str()) => {
                let title = format!("The largest groups by {}", field.name());
                cards.push(top(&title, &last(result)?.group_by(["value"]).count()?, ["value", "count"])?);
            }
            Some(field) if field.data_type().is_numeric() => {
                cards.push(top(&format!("Top vertices by {}", field.name()), result, ["id", field.name()])?)
            }
            _ => {}
        }
        cards.push(card("The first rows", table(&columns, rows_of(&result.take(SHOWN)?)?)));
        Ok(self.section("Result", html! {}, cards))
    }
}
