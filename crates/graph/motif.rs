//! Finds patterns, by joining the edges once for each of a pattern's own.

use tindra_core::expr::{col, named_struct};
use tindra_core::{DataFrame, JoinType};
use tindra_model::{Error, Result};

use crate::Graph;
use crate::operators::ENDS;

const MAX_TERMS: usize = 20;

/// An edge or a lone vertex. An empty name is anonymous.
struct Term<'a> {
    is_negated: bool,
    ends: [&'a str; 2],
    /// `None` for a lone vertex, which is both ends.
    edge: Option<&'a str>,
}

/// The name between two marks at the start of `text`, and the rest.
fn name_between<'a>(text: &'a str, open: &str, close: &str) -> Option<(&'a str, &'a str)> {
    let (name, rest) = text.trim_start().strip_prefix(open)?.split_once(close)?;
    name.trim().chars().all(|letter| letter.is_alphanumeric() || letter == '_').then_some((name.trim(), rest))
}

fn parse_term(text: &str) -> Option<Term<'_>> {
    let (is_negated, text) = text.trim().strip_prefix('!').map_or((false, text), |rest| (true, rest));
    let (src, rest) = name_between(text, "(", ")")?;
    if rest.trim().is_empty() {
        return (!is_negated).then_some(Term { is_negated, ends: [src; 2], edge: None });
    }
    let (edge, rest) = name_between(rest, "-[", "]->")?;
    let (dst, rest) = name_between(rest, "(", ")")?;
    rest.trim().is_empty().then_some(Term { is_negated, ends: [src, dst], edge: Some(edge) })
}

/// A name, and whether it is an edge's.
type Name<'a> = (&'a str, bool);

/// The terms, and the names in order of appearance.
fn parse(pattern: &str) -> Result<(Vec<Term<'_>>, Vec<Name<'_>>)> {
    let (mut terms, mut names) = (vec![], Vec::<Name>::new());
    for text in pattern.split(';').filter(|text| !text.trim().is_empty()) {
        let refusal = |why: &str| Error::parameter(format!("in the motif, {:?} {why}", text.trim()));
        let term = parse_term(text)
            .ok_or_else(|| refusal("is not a term; write (a)-[e]->(b), !(a)-[]->(b) or (a), apart by semicolons"))?;
        if term.is_negated && (term.edge != Some("") || term.ends == [""; 2]) {
            return Err(refusal("is negated, so it must name a vertex and cannot name its edge"));
        }
        for (name, is_edge) in [(term.ends[0], false), (term.edge.unwrap_or_default(), true), (term.ends[1], false)] {
            match names.iter().find(|(known, _)| *known == name) {
                Some((_, was_edge)) if is_edge || *was_edge => {
                    return Err(refusal(&format!("uses {name:?} again; only a vertex's name may repeat")));
                }
                None if !name.is_empty() => names.push((name, is_edge)),
                _ => {}
            }
        }
        terms.push(term);
        if terms.len() > MAX_TERMS {
            return Err(refusal(&format!("is past the limit of {MAX_TERMS} terms")));
        }
    }
    if names.is_empty() {
        Err(Error::parameter("the motif names nothing; write for example (a)-[]->(b)"))
    } else {
        Ok((terms, names))
    }
}

/// The working column for one column of a named vertex or edge.
fn part(name: &str, column: &str) -> String {
    format!("{name}#{column}")
}

/// The edges as a term sees them.
fn side(edges: &DataFrame, Term { ends, edge, .. }: &Term) -> Result<DataFrame> {
    let is_loop = ends[0] == ends[1] && !ends[0].is_empty();
    let keys = ENDS.into_iter().zip(ends).take(if is_loop { 1 } else { 2 }).filter(|(_, name)| !name.is_empty());
    let own = edge
        .iter()
        .filter(|name| !name.is_empty())
        .flat_map(|name| edges.columns().into_iter().map(|column| col(&column).alias(part(name, &column))));
    let columns: Vec<_> = keys.map(|(end, name)| col(end).alias(part(name, "id"))).chain(own).collect();
    let edges = if is_loop { edges.filter("src = dst")? } else { edges.clone() };
    if columns.is_empty() { edges.select([col("src").alias("#")]) } else { edges.select(columns) }
}

/// Joins on the columns that both have.
fn joined(found: Option<DataFrame>, more: DataFrame, how: JoinType) -> Result<DataFrame> {
    let Some(found) = found else { return Ok(more) };
    match Vec::from_iter(more.columns().into_iter().filter(|name| name != "#" && found.columns().contains(name))) {
        shared if shared.is_empty() => found.cross_join(&more),
        shared => found.join(&more, shared, how),
    }
}

impl Graph {
    /// The matches of a pattern in the language of GraphFrames, such as `(a)-[e]->(b); (b)-[]->(c); !(c)-[]->(a)`. Each
    /// name is a struct column with that vertex's or edge's columns. Different names may match the same vertex.
    pub fn find(&self, pattern: &str) -> Result<DataFrame> {
        let ((terms, names), vertices, edges) = (parse(pattern)?, self.vertices()?, self.edges()?);
        let (negated, mut wanted): (Vec<_>, Vec<_>) =
            terms.iter().filter(|term| term.edge.is_some()).partition(|term| term.is_negated);
        let has = |found: &Option<DataFrame>, name: &str| {
            found.as_ref().is_some_and(|found| found.columns().contains(&part(name, "id")))
        };
        let mut found = None;
        while !wanted.is_empty() {
            // A term that touches those so far needs no cross join.
            let next = wanted.iter().position(|term| term.ends.iter().any(|end| has(&found, end))).unwrap_or(0);
            found = Some(joined(found, side(&edges, wanted.remove(next))?, JoinType::Inner)?);
        }
        let of_vertex = |name: &str, columns: &[String]| {
            vertices.select(columns.iter().map(|column| col(column).alias(part(name, column))))
        };
        let vertex_names = || names.iter().filter(|(_, is_edge)| !is_edge).map(|(name, _)| *name);
        for name in vertex_names() {
            if !has(&found, name) {
                found = Some(joined(found, of_vertex(name, &["id".into()])?, JoinType::Inner)?);
            }
        }
        for term in negated {
            found = Some(joined(found, side(&edges, term)?, JoinType::Anti)?);
        }
        for name in vertex_names().filter(|_| vertices.columns().len() > 1) {
            found = Some(joined(found, of_vertex(name, &vertices.columns())?, JoinType::Inner)?);
        }
        let whole = |&(name, is_edge): &(&str, bool)| {
            let columns = if is_edge { edges.columns() } else { vertices.columns() };
            named_struct(columns.iter().map(|column| col(part(name, column)).alias(column))).alias(name)
        };
        found.unwrap_or(edges.clone()).select(names.iter().map(whole))
    }
}
