//! Graphs from graphs, and graphs in pipelines.

use tindra::prelude::*;

use crate::support::*;

fn people() -> Graph {
    let session = session();
    let vertices =
        session.from_columns([("id", texts(["cy", "al", "bo", "di"])), ("age", column([30, 10, 20, 40]))]).unwrap();
    let edges = [
        ("src", texts(["al", "al", "bo", "cy"])),
        ("dst", texts(["bo", "bo", "cy", "cy"])),
        ("weight", column([1, 2, 4, 8])),
    ];
    Graph::new(vertices, session.from_columns(edges).unwrap()).unwrap()
}

/// Each row's values, joined, in order.
fn lines(table: Result<DataFrame>) -> Vec<String> {
    let table = table.unwrap();
    let columns = Vec::from_iter(table.columns().iter().map(|name| format!("nvl(cast(`{name}` AS STRING), '-')")));
    values(
        &table
            .select_expr([format!("concat_ws(' ', {}) AS line", columns.join(", "))])
            .unwrap()
            .sort(["line"])
            .unwrap(),
        "line",
    )
}

#[test]
fn operators_give_the_tables_that_they_describe() {
    let (graph, edges) = (people(), |graph: Result<Graph>| lines(graph.unwrap().edges()));
    assert_eq!(graph.triplets().unwrap().columns(), ["src", "dst", "weight", "src_age", "dst_age"]);
    assert_eq!(lines(graph.triplets())[2], "bo cy 4 20 30");
    assert_eq!(lines(graph.degrees()), ["al 10 2", "bo 20 3", "cy 30 3", "di 40 0"]);
    assert_eq!(edges(graph.reverse()), ["bo al 1", "bo al 2", "cy bo 4", "cy cy 8"]);
    assert_eq!(edges(graph.undirected()).len(), 7);
    assert_eq!(edges(graph.group_edges([sum("weight").alias("weight")])), ["al bo 3", "bo cy 4", "cy cy 8"]);
    assert_eq!(edges(graph.map_edges("gap", col("dst_age") - col("src_age")))[3], "cy cy 8 0");

    let part = graph.subgraph("age > 10", "src_age < dst_age").unwrap();
    assert_eq!((lines(part.vertices()).len(), edges(Ok(part.clone()))), (3, vec!["bo cy 4".into()]));
    assert_eq!(edges(graph.mask(&part.map_edges("weight", lit(0)).unwrap())), ["bo cy 4"]);
    let lists = graph.collect_neighbors(EdgeDirection::In).unwrap();
    assert_eq!(
        lines(lists.select_expr(["id", "array_join(neighbors, '+') AS all"])),
        ["al ", "bo al+al", "cy bo+cy", "di "]
    );
}

#[test]
fn changing_attributes_reuses_the_structure() {
    let folder = Folder::new();
    let edges = folder.read("edges.csv", "src,dst\n1,2\n2,3\n").unwrap();
    let (session, graph) = (edges.session().clone(), Graph::from_edges(edges).unwrap());
    let (hops, read) = (graph.bfs(1).unwrap(), session.partitions_read());
    let changed = graph.map_vertices("twice", col("id") * 2).unwrap().map_edges("weight", col("dst") * 10).unwrap();
    std::fs::remove_file(folder.path("edges.csv")).unwrap();
    assert!(read > 0 && changed.pagerank(PageRank::new()).is_ok());
    assert_eq!(
        lines(changed.join_vertices(&hops.filter("id > 1").unwrap()).unwrap().in_degrees()),
        ["1 2 - 0", "2 4 1 1", "3 6 2 1"]
    );
    assert_eq!(graph.connected_components().unwrap().columns(), ["id", "component"]);
    assert_fails(graph.join_vertices(&hops.union(&hops).unwrap()), ["one row for each"]);
    assert_fails(graph.map_vertices("id", col("id") + 1), ["one row for each"]);
}

#[test]
fn a_strategy_bounds_how_far_a_vertex_spreads_and_changes_no_result() {
    let graph = Graph::rmat(&session(), 8, 6000, 3).unwrap();
    let (expected, mut touched) = (rows(&graph.pagerank(PageRank::new()).unwrap()), vec![]);
    for strategy in [PartitionStrategy::TwoDimensional, PartitionStrategy::Source, PartitionStrategy::Hash] {
        let divided = graph.partition_by(strategy, 17).unwrap();
        assert_eq!(rows(&divided.pagerank(PageRank::new()).unwrap()), expected);
        let [edges, vertices] =
            ["edges", "vertices"].map(|name| values::<i64>(&divided.partition_balance().unwrap(), name));
        assert!(edges.len() == 17 && edges.iter().sum::<i64>() == 6000 && !edges.contains(&0), "{edges:?}");
        touched.push(vertices.iter().sum::<i64>());
    }
    assert!(touched.is_sorted(), "{touched:?}");
}

#[test]
fn a_saved_graph_loads_whole() {
    let (graph, folder) = (people(), Folder::new());
    graph.save(folder.path("graph")).unwrap();
    let loaded = Graph::load(&session(), folder.path("graph")).unwrap();
    assert_eq!(
        (lines(loaded.triplets()), lines(loaded.sssp("al"))),
        (lines(graph.triplets()), lines(graph.sssp("al")))
    );
    assert_fails(graph.save(folder.path("graph")), ["exists already"]);
    assert_fails(Graph::load(&session(), folder.path("")), ["not a saved graph"]);
    folder.file("graph/tindra-graph", "2");
    assert_fails(Graph::load(&session(), folder.path("graph")), ["version 2", "upgrade"]);
}

#[test]
fn petgraphs_and_generated_graphs_have_the_edges_expected() {
    let mut theirs = petgraph::graph::UnGraph::<&str, f64>::new_undirected();
    let [a, b] = ["a", "b"].map(|name| theirs.add_node(name));
    theirs.add_edge(a, b, 2.5);
    let ours = Graph::from_petgraph(&session(), &theirs, |name| name.to_string(), |&weight| weight).unwrap();
    assert_eq!(lines(ours.triplets()), ["0 1 2.5 a b", "1 0 2.5 b a"]);
    assert_eq!(ours.to_petgraph(Some("weight")).unwrap().edge_weights().sum::<f64>(), 5.0);
    assert_eq!(lines(Graph::grid(&session(), 2, 2).unwrap().edges()), ["0 1", "0 2", "1 3", "2 3"]);
    let [first, again, other] = [1, 1, 2].map(|seed| lines(Graph::rmat(&session(), 20, 50, seed).unwrap().edges()));
    assert!(first.len() == 50 && first == again && first != other);
}

#[test]
fn betweenness_survives_more_paths_than_a_double_can_count() {
    // Each of 1,100 diamonds in a row doubles the number of paths.
    let sides = || {
        (0..1100i64)
            .flat_map(|n| [(3 * n, 3 * n + 1), (3 * n, 3 * n + 2), (3 * n + 1, 3 * n + 3), (3 * n + 2, 3 * n + 3)])
    };
    let graph = Graph::from_edges(frame([
        ("src", column(sides().map(|edge| edge.0))),
        ("dst", column(sides().map(|edge| edge.1))),
    ]))
    .unwrap();
    let of = |params| values::<f64>(&graph.betweenness(params).unwrap(), "betweenness");
    assert_close(&of(Betweenness::new())[1650..1652], &[1650.0 * 1650.0, 1651.0 * 1648.0 / 2.0], 1e-9);
    assert_close(&[of(Betweenness::new().samples(400))[1650]], &[1650.0 * 1650.0], 0.1);
}

#[test]
fn motifs_have_a_struct_for_each_name_and_refuse_what_is_not_one() {
    let (graph, find) = (people(), |pattern: &str, columns: &[&str]| {
        lines(people().find(pattern).unwrap().select_expr(columns.iter().copied()))
    });
    assert_eq!(find("(a)-[e]->(a)", &["a.age", "e.weight"]), ["30 8"]);
    assert_eq!(find("(a); !()-[]->(a)", &["a.id"]), ["al", "di"]);
    assert_eq!(find(" (x)-[]->() ; ()-[]->(x) ", &["x.id"]), ["bo", "bo", "cy", "cy"]);
    assert_fails(graph.find("(a)->(b)"), ["(a)->(b)", "not a term"]);
    assert_fails(graph.find("(a)-[a]->(b)"), ["\"a\" again"]);
    assert_fails(graph.find("(a); !(a)-[e]->(b)"), ["negated"]);
    assert_fails(graph.find(&"(a)-[]->(b);".repeat(21)), ["limit of 20"]);
}

#[test]
fn graph_features_are_saved_with_the_model_and_know_strangers() {
    use GraphFeature::*;
    let (rows, folder) = (frame([("who", column([Some("bo".to_owned()), Some("zed".into()), None]))]), Folder::new());
    let stage = GraphFeatures::new(&people(), "who").features([Degree, ComponentSize, Community]).prefix("g_");
    Pipeline::new().stage(stage).fit(&rows).unwrap().save(folder.path("model")).unwrap();
    let output = PipelineModel::load(folder.path("model")).unwrap().transform(&rows).unwrap();
    assert_eq!(values::<f64>(&output, "g_degree"), [3.0, 0.0, 0.0]);
    assert_eq!(values::<f64>(&output, "g_component_size"), [3.0, 1.0, 1.0]);
    assert_eq!(values::<f64>(&output, "g_community"), [0.0, 3.0, 3.0]);
    let scorer = tindra::ml::Scorer::load(folder.path("model"), &rows.schema(), ["g_degree"]).unwrap();
    assert_eq!(scorer.score_record(&["al".into()]).unwrap(), Some(vec![2.0.into()]));
}
