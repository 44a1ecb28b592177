//! LDBC Graphalytics' validation graphs, which are not shipped here.

use std::path::{Path, PathBuf};

use tindra::prelude::*;

use crate::support::*;

fn expected(path: &Path) -> Vec<Option<f64>> {
    let value = |line: &str| line.split(' ').nth(1).unwrap().parse().ok().filter(|&value: &f64| value < 1e18);
    std::fs::read_to_string(path).unwrap().lines().map(value).collect()
}

#[test]
#[ignore = "needs GRAPHALYTICS_DIR to name the folder of LDBC's validation graphs"]
fn traversals_and_components_match_the_examples() {
    let folder = PathBuf::from(std::env::var("GRAPHALYTICS_DIR").unwrap()).join("example");
    for (name, source, direction) in
        [("directed", 1, PathDirection::From), ("undirected", 2, PathDirection::Undirected)]
    {
        let path = |suffix: &str| folder.join(format!("example-{name}{suffix}"));
        let read = |suffix| session().read().format(Format::EdgeList).load(path(suffix)).unwrap();
        let graph = Graph::new(read(".v").with_column_renamed("src", "id").unwrap(), read(".e")).unwrap();
        assert_eq!(
            values::<Option<f64>>(&graph.bfs(Bfs::new(source).direction(direction)).unwrap(), "hops"),
            expected(&path("-BFS"))
        );
        assert_eq!(values::<Option<f64>>(&graph.connected_components().unwrap(), "component"), expected(&path("-WCC")));
        let distances = values::<Option<f64>>(&graph.sssp(Sssp::new(source).direction(direction)).unwrap(), "distance");
        let plain =
            |values: Vec<Option<f64>>| values.into_iter().map(|value| value.unwrap_or(-1.0)).collect::<Vec<_>>();
        assert_close(&plain(distances), &plain(expected(&path("-SSSP"))), 1e-9);
    }
}
