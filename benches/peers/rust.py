"""Tindra's whole process, from Parquet, beside Rust's other crates, which start from a matrix in memory.

Usage: python benches/peers/rust.py
"""

import json
import tempfile
from pathlib import Path

import polars as pl
from graphs import SCALE, rmat, tindra
from harness import ROOT, binaries, built, made, reported, run
from stages import ASSEMBLE, X, stage
from widths import table

LEARNERS = {
    "linfa linear": stage("LinearRegression"),
    "linfa logistic": stage("LogisticRegression"),
    "linfa tree": stage("DecisionTreeClassifier", max_depth=10),
    "linfa kmeans": stage("KMeans", k=64, init_mode="random"),
    "smartcore forest": stage("RandomForestClassifier", max_depth=10),
}
ALGORITHMS = {
    "graph pagerank": ["pagerank", "--max-iter", "20"],
    "graph components": ["connected-components"],
    "graph sssp": ["sssp", "--source", "0"],
    "petgraph components": ["connected-components"],
    "petgraph strong-components": ["strongly-connected-components"],
    "petgraph sssp": ["sssp", "--source", "0"],
}


def main() -> None:
    """Prints the table."""
    peers = built("--manifest-path", ROOT / "benches/rust-peers/Cargo.toml")["rust-peers"]
    rows = made("widths-200000-20.parquet", lambda path: table(200_000, 20).write_parquet(path, compression="snappy"))
    edges = made("edges.parquet", lambda path: rmat(SCALE).write_parquet(path, compression="snappy"))
    print("| Peer and job | Its seconds | Tindra's | Lead |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        matrix, spec = Path(folder, "matrix"), Path(folder, "spec.json")
        for job in [*LEARNERS, *ALGORITHMS]:
            if job in LEARNERS:
                given = pl.read_parquet(rows).select(*X, "label")
                spec.write_text(json.dumps({"stages": [ASSEMBLE, LEARNERS[job]]}))
                ours = min(
                    run([binaries()["tindra"], "fit", spec, "--data", rows, "--out", f"{folder}/model"]).seconds
                    for _ in range(3)
                )
            else:
                given, ours = pl.read_parquet(edges), tindra(ALGORITHMS[job], edges)
            given.cast(pl.Float64).to_numpy(order="c").tofile(matrix)
            theirs = reported([peers, job, matrix, str(given.width)], 1 if job in LEARNERS else 2)[0]
            print(f"| {job} | {theirs:.2f} | {ours:.2f} | {theirs / ours:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
