"""Single-machine graph libraries. They are handed dense ids, so none pays for mapping ids."""

from pathlib import Path

import igraph
import networkit as nk
import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse import csgraph
from workloads import WORKLOADS, Clock, busiest_vertex, train_file

Edges = tuple[np.ndarray, np.ndarray, np.ndarray]
PEERS = {
    "pagerank": ["networkit", "scipy"],
    "connected-components": ["networkit", "scipy", "igraph"],
    "bfs": ["networkit", "igraph"],
    "sssp": ["networkit", "scipy"],
    "triangle-count": ["networkit"],
}


def _networkit(algorithm: str, edges: Edges, count: int, source: int, clock: Clock) -> np.ndarray:
    src, dst, weight = edges
    with clock("build"):
        if algorithm == "triangle-count":
            src, dst = np.divmod(
                pl.Series(np.minimum(src, dst) * count + np.maximum(src, dst)).unique().to_numpy(), count
            )
        directed = algorithm in ("pagerank", "bfs", "sssp")
        data = (weight, (src, dst)) if algorithm == "sssp" else (src, dst)
        graph = nk.GraphFromCoo(data, count, weighted=algorithm == "sssp", directed=directed)
    with clock("run"):
        if algorithm == "pagerank":
            job = nk.centrality.PageRank(graph, 0.85, 0.0)
            job.maxIterations = 20
        elif algorithm == "connected-components":
            job = nk.components.ParallelConnectedComponents(graph)
        elif algorithm == "triangle-count":
            job = nk.centrality.LocalClusteringCoefficient(graph, turbo=True)
        else:
            job = (nk.distance.BFS if algorithm == "bfs" else nk.distance.Dijkstra)(graph, source, False)
        job.run()
    if algorithm == "connected-components":
        return np.array(job.getPartition().getVector())
    if algorithm == "triangle-count":
        degree = np.bincount(np.concatenate([src, dst]), minlength=count)
        return np.rint(np.array(job.scores()) * degree * (degree - 1) / 2)
    return np.array(job.scores() if algorithm == "pagerank" else job.getDistances())


def _scipy(algorithm: str, edges: Edges, count: int, source: int, clock: Clock) -> np.ndarray:
    src, dst, weight = edges
    with clock("build"):
        src, dst = src.astype(np.int32), dst.astype(np.int32)
        data = (0.85 / np.bincount(src)[src], (dst, src)) if algorithm == "pagerank" else (weight, (src, dst))
        matrix = sparse.csr_array(data, shape=(count, count))
    with clock("run"):
        if algorithm == "connected-components":
            return csgraph.connected_components(matrix, connection="weak")[1]
        if algorithm == "sssp":
            return csgraph.dijkstra(matrix, indices=source)
        ranks = np.ones(count)
        for _ in range(20):
            ranks = 0.15 + matrix @ ranks
        return ranks


def _igraph(algorithm: str, edges: Edges, count: int, source: int, clock: Clock) -> np.ndarray:
    with clock("build"):
        graph = igraph.Graph(count, np.column_stack(edges[:2]), directed=True)
    with clock("run"):
        values = graph.distances(source)[0] if algorithm == "bfs" else graph.connected_components("weak").membership
    return np.array(values)


def run(peer: str, workload: str, folder: Path, clock: Clock) -> np.ndarray:
    source = busiest_vertex(folder)
    with clock("read"):
        src, dst, weight = (column.to_numpy(writable=True) for column in pl.read_parquet(train_file(folder)))
    count = int(max(src.max(), dst.max())) + 1
    library = {"networkit": _networkit, "scipy": _scipy, "igraph": _igraph}[peer]
    return library(WORKLOADS[workload].graph_command[0], (src, dst, weight), count, source, clock)
