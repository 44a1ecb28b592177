//! Algorithms on a graph's structure, beside petgraph and naive loops.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use tindra::prelude::*;

use super::networks::{Sample, dense_samples};
use super::seeded;
use crate::support::*;

/// The distinct vertices that each has an edge to, apart from itself.
fn neighbours(sample: &Sample, undirected: bool) -> Vec<BTreeSet<usize>> {
    let mut sets = vec![BTreeSet::new(); sample.vertices];
    for &(src, dst, _) in sample.edges.iter().filter(|edge| edge.0 != edge.1) {
        sets[src].insert(dst);
        sets[dst].extend(undirected.then_some(src));
    }
    sets
}

/// A column of ids, as indices.
fn indices(sample: &Sample, result: Result<DataFrame>, name: &str) -> Vec<Option<usize>> {
    values::<Option<String>>(&result.unwrap(), name)
        .into_iter()
        .map(|id| (0..sample.vertices).find(|&vertex| Some(sample.id(vertex)) == id))
        .collect()
}

fn numbers(result: Result<DataFrame>, name: &str) -> Vec<f64> {
    values(&result.unwrap(), name)
}

fn modularity(sample: &Sample, labels: &[Option<usize>]) -> f64 {
    let (all, mut totals) = (sample.edges.iter().map(|edge| edge.2).sum::<f64>(), BTreeMap::<_, f64>::new());
    sample.edges.iter().for_each(|&(src, dst, weight)| {
        [src, dst].into_iter().for_each(|end| *totals.entry(labels[end]).or_default() += weight)
    });
    let inside: f64 = sample.edges.iter().filter(|edge| labels[edge.0] == labels[edge.1]).map(|edge| edge.2).sum();
    inside / all - totals.values().map(|total| (total / 2.0 / all).powi(2)).sum::<f64>()
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn strong_components_equal_petgraphs(sample in dense_samples()) {
        let (graph, mut expected) = (sample.graph(&session()), vec![None; sample.vertices]);
        for members in petgraph::algo::kosaraju_scc(&graph.to_petgraph(None).unwrap()) {
            members.iter().for_each(|member| expected[member.index()] = members.iter().map(|member| member.index()).min());
        }
        prop_assert_eq!(indices(&sample, graph.strongly_connected_components(), "component"), expected);
    }

    #[test]
    fn triangles_coefficients_and_cores_equal_naive_counts(sample in dense_samples()) {
        let (graph, either, out) = (sample.graph(&session()), neighbours(&sample, true), neighbours(&sample, false));
        let among = |links: &[BTreeSet<usize>]| Vec::from_iter(either.iter().map(|own| own.iter().map(|&other| links[other].intersection(own).count() as f64).sum::<f64>()));
        assert_close(&among(&either), &Vec::from_iter(numbers(graph.triangle_count(), "triangles").iter().map(|count| 2.0 * count)), 0.0);
        for (directed, links) in [(false, &either), (true, &out)] {
            let expected = among(links).into_iter().zip(&either).map(|(links, own)| links / (own.len() * own.len().saturating_sub(1)).max(1) as f64);
            assert_close(&numbers(graph.clustering_coefficient(ClusteringCoefficient::new().directed(directed)), "clustering_coefficient"), &Vec::from_iter(expected), 1e-15);
        }
        let (mut cores, mut left) = (vec![0.0; sample.vertices], BTreeSet::from_iter(0..sample.vertices));
        for k in 1..sample.vertices {
            while let Some(&weak) = left.iter().find(|&&vertex| either[vertex].intersection(&left).count() < k) {
                left.remove(&weak);
            }
            left.iter().for_each(|&vertex| cores[vertex] = k as f64);
        }
        prop_assert_eq!(numbers(graph.k_core(), "core"), cores);
    }

    #[test]
    fn betweenness_equals_a_count_of_all_shortest_paths(sample in dense_samples(), undirected: bool) {
        let (links, count) = (neighbours(&sample, undirected), sample.vertices);
        let search = |source: usize| {
            let (mut found, mut level) = (BTreeMap::new(), BTreeMap::from([(source, 1.0)]));
            for depth in 0..count {
                found.extend(level.iter().map(|(&vertex, &paths)| (vertex, (depth, paths))));
                for (vertex, paths) in std::mem::take(&mut level) {
                    links[vertex].iter().filter(|next| !found.contains_key(*next)).for_each(|&next| *level.entry(next).or_default() += paths);
                }
            }
            found
        };
        let (all, mut expected): (Vec<BTreeMap<usize, (usize, f64)>>, _) = ((0..count).map(search).collect(), vec![0.0; count]);
        for from_source in &all {
            for (&via, before) in from_source.iter().filter(|(_, before)| before.0 > 0) {
                let onward = all[via].iter().filter(|(target, after)| after.0 > 0 && from_source[*target].0 == before.0 + after.0);
                expected[via] += onward.map(|(target, after)| before.1 * after.1 / from_source[target].1).sum::<f64>() / (1.0 + f64::from(undirected));
            }
        }
        assert_close(&numbers(sample.graph(&session()).betweenness(Betweenness::new().undirected(undirected)), "betweenness"), &expected, 1e-7);
    }

    #[test]
    fn labels_spread_as_in_a_plain_loop(sample in dense_samples(), rounds in 0..9usize) {
        let mut labels = Vec::from_iter((0..sample.vertices).map(Some));
        for _ in 0..rounds {
            let mut votes = vec![BTreeMap::<_, usize>::new(); sample.vertices];
            for (to, from) in sample.edges.iter().flat_map(|&(src, dst, _)| [(src, dst), (dst, src)]) {
                *votes[to].entry(labels[from]).or_default() += 1;
            }
            labels = votes.iter().zip(labels).map(|(votes, own)| votes.iter().rev().max_by_key(|vote| vote.1).map_or(own, |vote| *vote.0)).collect();
        }
        prop_assert_eq!(indices(&sample, sample.graph(&session()).label_propagation(rounds), "label"), labels);
    }

    #[test]
    fn joining_no_two_louvain_communities_raises_the_modularity(sample in dense_samples()) {
        prop_assume!(sample.edges.iter().any(|edge| edge.2 > 0.0));
        let (graph, params) = (sample.graph(&session()), Louvain::new().weight_col("weight"));
        let found = graph.louvain(params.clone()).unwrap();
        let labels = indices(&sample, Ok(found.clone()), "community");
        let best = modularity(&sample, &labels);
        assert_close(&[graph.modularity(&found, "community", params).unwrap()], &[best], 1e-7);
        for &(src, dst, _) in &sample.edges {
            let joined = Vec::from_iter(labels.iter().map(|&label| if label == labels[src] { labels[dst] } else { label }));
            prop_assert!(modularity(&sample, &joined) <= best + 1e-7);
        }
    }

    #[test]
    fn weighted_personalised_ranks_match_a_plain_loop(sample in dense_samples(), rounds in 0..9usize, spread: bool) {
        let sources = BTreeSet::from([0, sample.vertices / 2]);
        let start = Vec::from_iter((0..sample.vertices).map(|vertex| f64::from(sources.contains(&vertex)) / sources.len() as f64));
        let (mut plain, mut totals) = (start.clone(), vec![0.0; sample.vertices]);
        sample.edges.iter().for_each(|edge| totals[edge.0] += edge.2);
        for _ in 0..rounds {
            let sunk: f64 = plain.iter().zip(&totals).filter(|(_, total)| spread && **total == 0.0).map(|(rank, _)| rank).sum();
            let before = std::mem::replace(&mut plain, start.iter().map(|share| share * (0.15 + 0.85 * sunk)).collect());
            sample.edges.iter().filter(|edge| edge.2 > 0.0).for_each(|&(src, dst, weight)| plain[dst] += 0.85 * before[src] * weight / totals[src]);
        }
        let (graph, params) = (sample.graph(&session()), PageRank::new().weight_col("weight").max_iter(rounds).spread_sinks(spread));
        let (both, total) = (params.clone().sources(sources.iter().map(|&source| sample.id(source))), plain.iter().sum::<f64>());
        assert_close(&numbers(graph.pagerank(both.clone()), "pagerank"), &Vec::from_iter(plain.iter().map(|rank| rank / total)), 1e-12);
        prop_assert_eq!(numbers(graph.pagerank_by_source(both), &format!("pagerank_{}", sample.id(0))), numbers(graph.pagerank(params.source(sample.id(0))), "pagerank"));
    }

    #[test]
    fn the_nearest_source_is_nearest_and_its_path_is_real(sample in dense_samples(), weighted: bool) {
        let (graph, ids) = (sample.graph(&session()), Vec::from_iter((0..sample.vertices).step_by(9).map(|vertex| sample.id(vertex))));
        let (sources, each) = (Sources::new(&ids), ShortestPaths::new(&ids).direction(PathDirection::From));
        let (sources, each, measure) = if weighted { (sources.weight_col("weight"), each.weight_col("weight"), "distance") } else { (sources, each, "hops") };
        let (each, found) = (graph.shortest_paths(each).unwrap(), graph.nearest(sources.clone()).unwrap());
        let from_each = Vec::from_iter(ids.iter().map(|id| values::<Option<f64>>(&each, &format!("{measure}_{id}"))));
        let (lengths, [nearest, previous]) = (values::<Option<f64>>(&found, measure), ["nearest", "previous"].map(|name| indices(&sample, Ok(found.clone()), name)));
        for vertex in 0..sample.vertices {
            prop_assert_eq!(lengths[vertex], from_each.iter().filter_map(|lengths| lengths[vertex]).reduce(f64::min));
            prop_assert_eq!(lengths[vertex], nearest[vertex].and_then(|source| from_each[source / 9][vertex]));
            let is_step = |&(src, dst, weight): &(usize, usize, f64)| Some(src) == previous[vertex] && dst == vertex && lengths[src].map(|base| base + if weighted { weight } else { 1.0 }) == lengths[dst];
            prop_assert_eq!(sample.edges.iter().any(is_step), lengths[vertex].is_some() && vertex % 9 > 0);
        }
        let target = sample.vertices - 1;
        let back = std::iter::successors(lengths[target].map(|_| target), |&vertex| previous[vertex]).map(Some);
        prop_assert!(indices(&sample, graph.path(sources, sample.id(target)), "id").into_iter().rev().eq(back));
    }

    #[test]
    fn renaming_the_vertices_moves_their_results_with_them(sample in dense_samples()) {
        let last = sample.vertices - 1;
        let renamed = Sample { edges: sample.edges.iter().map(|&(src, dst, weight)| (last - src, last - dst, weight)).collect(), style: 4 - sample.style, ..sample };
        let results = |graph: Graph| {
            let ranks = graph.pagerank(PageRank::new().weight_col("weight").max_iter(4));
            [numbers(ranks, "pagerank"), numbers(graph.triangle_count(), "triangles"), numbers(graph.k_core(), "core"), numbers(graph.degrees(), "degree"), numbers(graph.betweenness(Betweenness::new()), "betweenness")]
        };
        for (before, after) in results(sample.graph(&session())).iter().zip(results(renamed.graph(&session()))) {
            assert_close(after.iter().rev(), before, 1e-8);
        }
    }

    #[test]
    fn a_motif_matches_as_nested_loops_do(sample in dense_samples()) {
        let has = |src, dst| sample.edges.iter().any(|edge| (edge.0, edge.1) == (src, dst));
        let onward = |&(a, b, _): &(usize, usize, f64)| sample.edges.iter().filter(|edge| edge.0 == b && !has(edge.1, a)).count();
        let found = sample.graph(&session()).find("(a)-[e]->(b); (b)-[f]->(c); !(c)-[]->(a)").unwrap();
        prop_assert_eq!(found.filter("e.weight > 1").unwrap().count().unwrap(), sample.edges.iter().filter(|edge| edge.2 > 1.0).map(onward).sum::<usize>());
    }
}
