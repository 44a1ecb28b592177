"""Each graph algorithm beside NetworKit and igraph, from a Parquet file of edges to the result.

Usage: python benches/peers/graphs.py [JOB]...
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import igraph
import networkit as nk
import numpy as np
import polars as pl
from harness import binaries, made, reported, run

SCALE, SMALL_SCALE, SAMPLES = 19, 12, 100
SOURCES = [str(vertex) for vertex in range(1000)]
# Some of NetworKit's algorithms do not keep their graph alive.
KEPT: list[Any] = []


def rmat(scale: int) -> pl.DataFrame:
    """Sixteen weighted edges an id, with hubs. Ids are dense, and vertex 0 is the source of the first edge."""
    rng, ends = np.random.default_rng(scale), np.zeros((16 << scale, 2), np.int64)
    for _ in range(scale):
        quarter = np.digitize(rng.random(len(ends)), [0.57, 0.76, 0.95])
        ends = 2 * ends + np.c_[quarter // 2, quarter % 2]
    used, ends = np.unique(rng.permutation(1 << scale)[ends], return_inverse=True)
    ends = (ends - ends[0, 0]) % len(used)
    return pl.DataFrame({"src": ends[:, 0], "dst": ends[:, 1], "weight": rng.uniform(1, 100, len(ends))})


def kit(edges: pl.DataFrame, directed: bool = True, weighted: bool = False, simple: bool = False) -> Any:
    """A NetworKit graph."""
    count = int(np.max(edges.select("src", "dst").to_numpy())) + 1
    if simple:
        turned = (
            edges
            if directed
            else edges.select(src=pl.min_horizontal("src", "dst"), dst=pl.max_horizontal("src", "dst"))
        )
        edges = turned.filter(pl.col("src") != pl.col("dst")).unique(["src", "dst"])
    ends = tuple(edges[end].to_numpy(writable=True) for end in ("src", "dst"))
    data = (edges["weight"].to_numpy(writable=True), ends) if weighted else ends
    KEPT.append(nk.GraphFromCoo(data, count, weighted=weighted, directed=directed))
    return KEPT[-1]


def ig(edges: pl.DataFrame, directed: bool = True, simple: bool = False) -> Any:
    """An igraph graph."""
    graph = igraph.Graph(edges=edges.select("src", "dst").to_numpy(), directed=directed)
    return graph.simplify() if simple else graph


def ranked(graph: Any) -> Any:
    """Twenty rounds of NetworKit's PageRank."""
    ranking = nk.centrality.PageRank(graph, 0.85, 0.0)
    ranking.maxIterations = 20
    return ranking.run()


def nearest_by_igraph(edges: pl.DataFrame) -> Any:
    """Distances from one more vertex, which has an edge of weight 0 to each source."""
    hub = int(np.max(edges.select("src", "dst").to_numpy())) + 1
    edges = pl.concat(
        [edges, pl.DataFrame({"dst": range(len(SOURCES))}).select(src=pl.lit(hub, pl.Int64), dst="dst", weight=0.0)]
    )
    return ig(edges).distances(hub, weights=edges["weight"].to_list())


Peer = Callable[[pl.DataFrame], Any] | None
PEERS = ["NetworKit", "igraph"]
WEIGHTED = ["--weight-col", "weight"]

# Tindra's arguments, NetworKit's work and igraph's.
JOBS: dict[str, tuple[list[str], Peer, Peer]] = {
    "pagerank": (["pagerank", "--max-iter", "20"], lambda e: ranked(kit(e)), lambda e: ig(e).pagerank()),
    "pagerank, weighted": (
        ["pagerank", "--max-iter", "20", *WEIGHTED],
        lambda e: ranked(kit(e, weighted=True)),
        lambda e: ig(e).pagerank(weights=e["weight"].to_list()),
    ),
    "pagerank, personalised": (
        ["pagerank", "--source", "0", "--source", "1"],
        None,
        lambda e: ig(e).personalized_pagerank(reset_vertices=[0, 1]),
    ),
    "degrees": (["degrees"], lambda e: nk.centrality.DegreeCentrality(kit(e, False)).run(), lambda e: ig(e).degree()),
    "components": (
        ["connected-components"],
        lambda e: nk.components.ParallelConnectedComponents(kit(e, False)).run(),
        lambda e: ig(e).connected_components("weak"),
    ),
    "strong components": (
        ["strongly-connected-components"],
        lambda e: nk.components.StronglyConnectedComponents(kit(e)).run(),
        lambda e: ig(e).connected_components("strong"),
    ),
    "bfs": (["bfs", "--source", "0"], lambda e: nk.distance.BFS(kit(e), 0, False).run(), lambda e: ig(e).distances(0)),
    "sssp": (
        ["sssp", "--source", "0"],
        lambda e: nk.distance.Dijkstra(kit(e, weighted=True), 0, False).run(),
        lambda e: ig(e).distances(0, weights=e["weight"].to_list()),
    ),
    "nearest of 1,000": (["nearest", "--sources", ",".join(SOURCES), *WEIGHTED], None, nearest_by_igraph),
    "triangles": (
        ["triangle-count"],
        lambda e: nk.centrality.LocalClusteringCoefficient(kit(e, False, simple=True), True).run(),
        None,
    ),
    "clustering coefficient": (
        ["clustering-coefficient"],
        lambda e: nk.centrality.LocalClusteringCoefficient(kit(e, False, simple=True), True).run(),
        lambda e: ig(e, False, True).transitivity_local_undirected(),
    ),
    "k-core": (
        ["k-core"],
        lambda e: nk.centrality.CoreDecomposition(kit(e, False, simple=True)).run(),
        lambda e: ig(e, False, True).coreness(),
    ),
    "label propagation": (
        ["label-propagation"],
        lambda e: nk.community.PLP(kit(e, False), maxIterations=5).run(),
        None,
    ),
    "louvain": (["louvain"], lambda e: nk.community.PLM(kit(e, False)).run(), None),
    "betweenness, sampled": (
        ["betweenness", "--samples", str(SAMPLES)],
        lambda e: nk.centrality.EstimateBetweenness(kit(e, simple=True), SAMPLES, False, True).run(),
        lambda e: ig(e, simple=True).betweenness(sources=range(SAMPLES)),
    ),
    "betweenness, exact": (
        ["betweenness"],
        lambda e: nk.centrality.Betweenness(kit(e, simple=True)).run(),
        lambda e: ig(e, simple=True).betweenness(),
    ),
}


def tindra(arguments: list[str], edges: Path) -> float:
    """The fastest of three whole processes, writing included."""
    with tempfile.TemporaryDirectory() as folder:
        files = ["--edges", str(edges), "--out", f"{folder}/result.parquet", "--mode", "overwrite"]
        return min(run([binaries()["tindra"], "graph", *arguments, *files]).seconds for _ in range(3))


def peer(name: str, who: str, edges: str) -> None:
    """Prints the seconds of one run, from reading the file. A peer may leave the process unfit for another."""
    work, start = JOBS[name][1:][PEERS.index(who)], time.perf_counter()
    assert work
    work(pl.read_parquet(edges))
    print(time.perf_counter() - start, 0, flush=True)
    os._exit(0)


def main() -> None:
    """Prints a table of the jobs whose names start with an argument, or of all."""
    large = made("edges.parquet", lambda path: rmat(SCALE).write_parquet(path, compression="snappy"))
    small = made("edges-small.parquet", lambda path: rmat(SMALL_SCALE).write_parquet(path, compression="snappy"))
    named = pl.scan_parquet(large).with_columns(
        ("user" + pl.col(end).cast(pl.String)).alias(end) for end in ("src", "dst")
    )
    text, chosen = (
        made("edges-text.parquet", lambda path: named.collect().write_parquet(path, compression="snappy")),
        tuple(sys.argv[1:]) or "",
    )

    def show(name: str, against: str, theirs: float, ours: float) -> None:
        print(f"| {name} | {against} | {theirs:.2f} | {ours:.2f} | {theirs / ours:.2f}x |", flush=True)

    print("| Job | Beside | Its seconds | Tindra's | Lead |\n|---|---|---|---|---|")
    for name, (arguments, *peers) in JOBS.items():
        if name.startswith(chosen):
            edges = small if name.endswith("exact") else large
            able = [who for who, work in zip(PEERS, peers, strict=True) if work]
            theirs, fastest = min(
                (reported([sys.executable, __file__, "--peer", name, who, edges], 1)[0], who) for who in able
            )
            show(name, fastest, theirs, tindra(arguments, edges))
    if "text ids".startswith(chosen):
        show("pagerank, text ids", "Integer ids", tindra(JOBS["pagerank"][0], large), tindra(JOBS["pagerank"][0], text))
    if "pregel".startswith(chosen):
        built_in, own = (reported([binaries()["timed"], job, large], 3)[0] for job in ("pagerank", "pregel"))
        show("pagerank on Pregel", "The built-in", built_in, own)


if __name__ == "__main__":
    peer(*sys.argv[2:]) if sys.argv[1:2] == ["--peer"] else main()
