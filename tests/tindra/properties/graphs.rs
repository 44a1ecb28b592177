use petgraph::unionfind::UnionFind;
use proptest::prelude::*;

use tindra::pass::Backend;
use tindra::prelude::*;

use super::networks::{Sample, samples};
use super::seeded;
use crate::support::*;

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn ranks_are_positive_sum_to_the_vertex_count_and_match_a_plain_loop(sample in samples(), rounds in 0..12usize) {
        let count = sample.vertices;
        let ranks = values::<f64>(&sample.graph(&session()).pagerank(PageRank::new().max_iter(rounds)).unwrap(), "pagerank");
        prop_assert!(ranks.iter().all(|&rank| rank > 0.0));
        assert_close(&[ranks.iter().sum()], &[count as f64], 1e-12);

        let (mut plain, mut degrees) = (vec![1.0; count], vec![0.0; count]);
        sample.edges.iter().for_each(|edge| degrees[edge.0] += 1.0);
        for _ in 0..rounds {
            let before = std::mem::replace(&mut plain, vec![0.15; count]);
            sample.edges.iter().for_each(|&(src, dst, _)| plain[dst] += 0.85 * before[src] / degrees[src]);
        }
        let factor = count as f64 / plain.iter().sum::<f64>();
        assert_close(&ranks, &plain.iter().map(|rank| rank * factor).collect::<Vec<_>>(), 1e-12);
    }

    #[test]
    fn components_equal_petgraphs(sample in samples()) {
        let mut sets = UnionFind::new(sample.vertices);
        sample.edges.iter().for_each(|&(src, dst, _)| _ = sets.union(src, dst));
        let smallest = |vertex| sample.id((0..=vertex).find(|&other| sets.equiv(vertex, other)).unwrap());
        let found = values::<String>(&sample.graph(&session()).connected_components().unwrap(), "component");
        prop_assert_eq!(found, (0..sample.vertices).map(smallest).collect::<Vec<_>>());
    }

    #[test]
    fn distances_equal_petgraphs(sample in samples()) {
        let graph = sample.graph(&session());
        for direction in [PathDirection::From, PathDirection::To, PathDirection::Undirected] {
            let hops = graph.bfs(Bfs::new(sample.id(0)).direction(direction)).unwrap();
            prop_assert_eq!(values::<Option<f64>>(&hops, "hops"), sample.petgraph_distances(direction, |_| 1.0));
            let distances = graph.sssp(Sssp::new(sample.id(0)).direction(direction)).unwrap();
            prop_assert_eq!(values::<Option<f64>>(&distances, "distance"), sample.petgraph_distances(direction, |weight| weight));
        }
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn threads_back_end_memory_and_edge_order_change_no_bit(mut sample in samples()) {
        let results = |sample: &Sample, session: tindra::SessionBuilder| {
            let (graph, source) = (sample.graph(&session.build().unwrap()), sample.id(0));
            let personal = PageRank::new().source(&source).max_iter(5);
            [graph.pagerank(PageRank::new().tol(1e-3)), graph.pagerank(personal), graph.connected_components(), graph.bfs(&source), graph.sssp(&source),
                graph.pagerank(PageRank::new().weight_col("weight").max_iter(3)), graph.nearest(Sources::new([&source]).weight_col("weight")),
                graph.louvain(Louvain::new().weight_col("weight")), graph.label_propagation(3), graph.triangle_count(), graph.betweenness(Betweenness::new().samples(9))]
                .map(|result| rows(&result.unwrap()))
        };
        let first = results(&sample, Session::builder().threads(1));
        sample.edges.reverse();
        for session in [Session::builder().threads(7), Session::builder().backend(Backend::Serialising), Session::builder().memory_limit(0)] {
            prop_assert_eq!(&results(&sample, session), &first);
        }
    }
}

/// Most edges of a map stay in their block, which follows them by itself. Equal weights make many ties.
#[test]
fn distances_on_a_map_equal_petgraphs() {
    let (side, vertices) = (12, 12_000);
    let streets = (0..vertices - side).flat_map(|at| [(at, at + 1), (at + 1, at), (at, at + side), (at + side, at)]);
    for weigh in [|draw| draw, |_| 1.0, |draw: f64| (40.0 * draw).exp2().floor() - 1.0] {
        let edges =
            streets.clone().zip(uniform(4, 4 * vertices)).map(|((src, dst), draw)| (src, dst, weigh(draw.abs())));
        let sample = Sample { vertices, edges: edges.collect(), style: 0, partitions: 3 };
        let expected = sample.petgraph_distances(PathDirection::From, |weight| weight);
        for session in [Session::builder().threads(4), Session::builder().backend(Backend::Serialising)] {
            let distances = sample.graph(&session.build().unwrap()).sssp(0).unwrap();
            assert!(values::<Option<f64>>(&distances, "distance") == expected);
        }
    }
}

/// Large enough for several windows of vertices, and for frontiers that threads share.
#[test]
fn a_large_graph_gives_the_plain_answers() {
    let vertices = 150_000;
    let pick = |seed| uniform(seed, 4 * vertices).into_iter().map(|draw| (draw * draw * vertices as f64) as usize);
    let edges = pick(1)
        .zip(pick(2))
        .zip(uniform(3, 4 * vertices))
        .map(|((src, dst), weight)| (src, dst, weight.abs()))
        .collect();
    let sample = Sample { vertices, edges, style: 0, partitions: 5 };
    let graph = sample.graph(&Session::builder().threads(4).build().unwrap());
    assert!(
        values::<Option<f64>>(&graph.sssp(0).unwrap(), "distance")
            == sample.petgraph_distances(PathDirection::From, |weight| weight)
    );
    assert!(
        values::<Option<f64>>(&graph.bfs(0).unwrap(), "hops")
            == sample.petgraph_distances(PathDirection::From, |_| 1.0)
    );

    // After one round, a rank is an affine function of the shares that the vertex receives.
    let (mut degrees, mut expected) = (vec![0.0; vertices], vec![0.15; vertices]);
    sample.edges.iter().for_each(|edge| degrees[edge.0] += 1.0);
    sample.edges.iter().for_each(|&(src, dst, _)| expected[dst] += 0.85 / degrees[src]);
    let factor = vertices as f64 / expected.iter().sum::<f64>();
    let ranks = values::<f64>(&graph.pagerank(PageRank::new().max_iter(1)).unwrap(), "pagerank");
    assert!(ranks.iter().zip(expected).all(|(rank, expected)| (rank / (expected * factor) - 1.0).abs() < 1e-9));
}
