//! LDBC Graphalytics' validation graphs, which are not shipped here.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use tindra::prelude::*;

use crate::support::*;

/// The numbers of each line, by the first.
fn lines(path: &Path) -> Vec<(i64, Vec<f64>)> {
    let line = |line: &str| {
        let numbers: Vec<f64> = line.split_whitespace().map(|number| number.parse().unwrap()).collect();
        Some((*numbers.first()? as i64, numbers[1..].to_vec()))
    };
    std::fs::read_to_string(path).unwrap().lines().filter_map(line).collect()
}

/// From files of vertices and edges if there are such, and otherwise from lists of neighbours.
fn read(stem: &str, is_directed: bool) -> Graph {
    let (session, has_edge_list) = (session(), Path::new(&format!("{stem}.e")).exists());
    if has_edge_list {
        let read = |suffix| session.read().format(Format::EdgeList).load(format!("{stem}{suffix}")).unwrap();
        let graph = Graph::new(read(".v").with_column_renamed("src", "id").unwrap(), read(".e")).unwrap();
        return if is_directed { graph } else { graph.undirected().unwrap() };
    }
    let lists = lines(stem.as_ref());
    let (src, dst): (Vec<i64>, Vec<i64>) =
        lists.iter().flat_map(|(src, list)| list.iter().map(|&dst| (*src, dst as i64))).unzip();
    let vertices =
        session.from_columns([("id", column(BTreeSet::from_iter(lists.iter().map(|list| list.0).chain(dst.clone()))))]);
    Graph::new(vertices.unwrap(), session.from_columns([("src", column(src)), ("dst", column(dst))]).unwrap()).unwrap()
}

#[test]
#[ignore = "needs GRAPHALYTICS_DIR to name the folder of LDBC's validation graphs"]
fn all_six_algorithms_match_directed_and_undirected() {
    let folder = PathBuf::from(std::env::var("GRAPHALYTICS_DIR").unwrap());
    let path = |name: String| folder.join(name).display().to_string();
    for (algorithm, is_directed) in
        ["bfs", "wcc", "sssp", "pr", "cdlp", "lcc"].into_iter().flat_map(|name| [(name, true), (name, false)])
    {
        let prefix = if is_directed { "" } else { "un" };
        let (own, example) =
            (path(format!("{algorithm}/{prefix}dir")), path(format!("example/example-{prefix}directed")));
        let rounds = if algorithm == "cdlp" {
            5
        } else if is_directed {
            14
        } else {
            26
        };
        let cases = [
            (format!("{own}-input"), format!("{own}-output"), 1, rounds),
            (example.clone(), format!("{example}-{}", algorithm.to_uppercase()), 2 - i32::from(is_directed), 2),
        ];
        for (input, output, source, rounds) in cases {
            println!("{output}");
            let graph = read(&input, is_directed);
            let result = match algorithm {
                "bfs" => graph.bfs(source),
                "wcc" => graph.connected_components(),
                "sssp" => graph.sssp(source),
                "pr" => graph.pagerank(PageRank::new().max_iter(rounds).spread_sinks(true)),
                "cdlp" => graph.label_propagation(rounds),
                _ => graph.clustering_coefficient(ClusteringCoefficient::new().directed(true)),
            };
            let result = result.unwrap();
            let (found, expected) =
                (values::<Option<f64>>(&result, &result.columns()[1]), BTreeMap::from_iter(lines(output.as_ref())));
            assert!(values::<i64>(&result, "id").iter().eq(expected.keys()));
            let unit = if algorithm == "pr" { found.len() as f64 } else { 1.0 };
            for (found, expected) in found.into_iter().zip(expected.values().map(|line| line[0])) {
                assert!(
                    found.map_or(expected > 1e18, |found| (found / unit - expected).abs() <= 1e-4 * expected),
                    "{found:?} is not {expected}"
                );
            }
        }
    }
}
