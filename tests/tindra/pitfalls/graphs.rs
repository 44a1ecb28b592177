use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use tindra::prelude::*;

use crate::support::*;

fn vertices<const N: usize>(ids: [&str; N]) -> DataFrame {
    frame([("id", texts(ids))])
}

#[test]
fn edges_and_vertices_may_disagree() {
    let named = frame([("age", column([26, 1, 2])), ("id", texts(["z", "a", "b"]))]);
    for edges in layouts([("src", texts(["a", "b"])), ("dst", texts(["b", "c"])), ("weight", column([1, 1]))]) {
        let graph = Graph::new(named.clone(), edges.clone()).unwrap();
        assert_fails(graph.connected_components(), ["lack 1 ", "\"c\"", "\"add\"", "\"drop\""]);
        for (missing, ids, components) in
            [(MissingVertices::Add, "abcz", "aaaz"), (MissingVertices::Drop, "abz", "aaz")]
        {
            let graph = graph.clone().missing_vertices(missing);
            assert_eq!(values::<String>(&graph.connected_components().unwrap(), "component").concat(), components);
            for result in [
                graph.pagerank(PageRank::new()),
                graph.bfs("a"),
                graph.sssp("a"),
                graph.shortest_paths(ShortestPaths::new(["b"])),
            ] {
                let result = result.unwrap();
                assert_eq!(values::<String>(&result, "id").concat(), ids);
                assert_eq!(values::<Option<i64>>(&result, "age").into_iter().flatten().collect::<Vec<_>>(), [1, 2, 26]);
            }
        }
        assert_fails(
            Graph::new(vertices(["a", "b", "c", "b"]), edges).unwrap().num_vertices(),
            ["1 of", "repeat", "\"b\""],
        );
    }
    for edges in layouts([("src", column([Some(1), Some(5), None])), ("dst", column([Some(2), None, Some(1)]))]) {
        let graph = Graph::from_edges(edges).unwrap();
        assert_fails(graph.num_vertices(), ["2 of", "5 -> null", "\"drop\""]);
        assert_eq!(
            values::<i64>(&graph.missing_vertices(MissingVertices::Drop).connected_components().unwrap(), "id"),
            [1, 2]
        );
    }
}

#[test]
fn a_long_chain_is_one_component() {
    let mut ids: Vec<i64> = (5..100_005).collect();
    ids.shuffle(&mut StdRng::seed_from_u64(1));
    for edges in layouts([("src", column(ids[1..].to_vec())), ("dst", column(ids[..99_999].to_vec()))]) {
        let graph = Graph::from_edges(edges).unwrap();
        assert_eq!(values::<i64>(&graph.connected_components().unwrap(), "component"), vec![5; 100_000]);
        assert_eq!(values::<i64>(&graph.bfs(ids[99_999]).unwrap(), "hops").into_iter().max(), Some(99_999));
    }
}

#[test]
fn text_ids_are_never_merged() {
    for edges in layouts([("src", texts(["Aa", "BB"])), ("dst", texts(["p", "q"]))]) {
        assert_eq!(
            values::<String>(&Graph::from_edges(edges).unwrap().connected_components().unwrap(), "component"),
            ["Aa", "BB", "Aa", "BB"]
        );
    }
    let side = |name: char| texts((0..1_000_000).map(|pair| format!("{pair:06}{name}")));
    let pairs =
        Graph::from_edges(frame([("src", side('b')), ("dst", side('a'))])).unwrap().connected_components().unwrap();
    let labels = values::<String>(&pairs, "component");
    assert!(
        labels.len() == 2_000_000 && labels.iter().enumerate().all(|(row, label)| *label == format!("{:06}a", row / 2))
    );
}

#[test]
fn no_rank_leaks_through_sinks() {
    for edges in layouts([("src", texts(["a", "a", "b"])), ("dst", texts(["b", "c", "c"]))]) {
        let ranks = values::<f64>(
            &Graph::new(vertices(["a", "b", "c", "d"]), edges).unwrap().pagerank(PageRank::new()).unwrap(),
            "pagerank",
        );
        assert!(
            ranks
                .iter()
                .zip([0.164982, 0.235100, 0.434935, 0.164982])
                .all(|(rank, share)| (rank / 4.0 - share).abs() < 1e-6)
        );
    }
}

#[test]
fn paths_have_a_direction_and_weights() {
    for edges in layouts([
        ("src", texts(["a", "a", "b", "a"])),
        ("dst", texts(["b", "b", "c", "c"])),
        ("weight", column([2, 9, 1, 5])),
    ]) {
        let graph = Graph::new(vertices(["a", "b", "c", "d"]), edges).unwrap();
        let hops = |direction| {
            values::<Option<i64>>(
                &graph.shortest_paths(ShortestPaths::new(["b"]).direction(direction)).unwrap(),
                "hops_b",
            )
        };
        assert_eq!(
            values::<Option<i64>>(&graph.shortest_paths(ShortestPaths::new(["c"])).unwrap(), "hops_c"),
            [Some(1), Some(1), Some(0), None]
        );
        assert_eq!(hops(PathDirection::To), [Some(1), Some(0), None, None]);
        assert_eq!(hops(PathDirection::From), [None, Some(0), Some(1), None]);
        assert_eq!(hops(PathDirection::Undirected), [Some(1), Some(0), Some(1), None]);
        assert_eq!(
            values::<Option<f64>>(&graph.sssp("a").unwrap(), "distance"),
            [Some(0.0), Some(2.0), Some(3.0), None]
        );
        assert_fails(graph.shortest_paths(ShortestPaths::new(["c", "e"])), ["landmark \"e\""]);
    }
    for edges in
        layouts([("src", texts(["a", "a", "c"])), ("dst", texts(["b", "c", "b"])), ("weight", column([2, 3, -2]))])
    {
        assert_fails(Graph::from_edges(edges).unwrap().sssp("a"), ["c -> b", "-2"]);
    }
}

#[test]
fn a_graph_may_be_empty() {
    let graph = Graph::from_edges(frame([("src", column([0; 0])), ("dst", column([0; 0]))])).unwrap();
    assert_eq!(
        graph.pagerank(PageRank::new()).unwrap().count().unwrap()
            + graph.connected_components().unwrap().count().unwrap(),
        0
    );
    assert_fails(graph.bfs(1), ["source \"1\""]);
}
