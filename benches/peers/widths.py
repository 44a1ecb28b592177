"""Shapes that the yardstick lacks, through the command line: time beside a peer, peak memory, threads and AVX2.

Usage: python benches/peers/widths.py [JOB]...
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from harness import Command, binaries, made, run
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearnex.ensemble import RandomForestClassifier
from stages import Stage, stage

EDGES, IDS = 8_000_000, 500_000


def table(rows: int, width: int) -> pl.DataFrame:
    """Normal features, and labels of each kind that depend on the first two."""
    rng = np.random.default_rng(rows + width)
    x = {f"x{j}": rng.normal(size=rows) for j in range(width)}
    kind, y = rng.integers(10_000, size=rows), x["x0"] + np.sin(2 * x["x1"]) + rng.normal(size=rows) / 2
    band = np.digitize(y, np.quantile(y, np.arange(1, 20) / 20))
    return pl.DataFrame({**x, "y": y, "label": (y + (kind % 7 == 0) > 0) * 1, "band": band, "kind": kind})


@dataclass
class Fit:
    """A learner and its peer on a table of some size."""

    rows: int
    width: int
    learner: Stage
    peer: Any = None
    with_kind: bool = False


def forest(rows: int, width: int, depth: int = 10, label: str = "label", with_kind: bool = False) -> Fit:
    """Twenty trees. LightGBM would grow as many for each class, and is slow with many leaves."""
    share, name = (1 / 3, "Regressor") if label == "y" else (width**-0.5, "Classifier")
    sizes = {"n_estimators": 20, "max_depth": depth, "max_bin": 32, "num_leaves": 2**depth}
    sampling = {"subsample": 0.632, "subsample_freq": 1, "feature_fraction_bynode": share}
    peer = (LGBMRegressor if label == "y" else LGBMClassifier)(boosting_type="rf", verbose=-1, **sizes, **sampling)
    if label == "band" or depth > 12:
        peer = RandomForestClassifier(20, max_depth=depth, max_bins=32, n_jobs=-1)
    return Fit(rows, width, stage(f"RandomForest{name}", max_depth=depth, label_col=label), peer, with_kind)


def kmeans(rows: int, width: int, k: int) -> Fit:
    """Ten rounds from random centres."""
    return Fit(
        rows,
        width,
        stage("KMeans", k=k, max_iter=10, tol=0, init_mode="random"),
        KMeans(k, init="random", n_init=1, max_iter=10, tol=0),
    )


STRENGTHS = list(np.geomspace(1e-4, 1, 100))
SEARCH = stage(
    "CrossValidator",
    estimator=stage("LogisticRegression"),
    grid={"reg_param": STRENGTHS},
    evaluator=stage("BinaryClassificationEvaluator"),
)
FITS = {
    "1,000 rows, forest": forest(1000, 20),
    "1,000 rows, grid of 100": Fit(
        1000,
        20,
        SEARCH,
        GridSearchCV(LogisticRegression(), {"C": [1e-3 / s for s in STRENGTHS]}, cv=3, scoring="roc_auc"),
    ),
    "1M rows, forest": Fit(1_000_000, 28, forest(0, 28).learner),
    "10M rows, forest": Fit(10_000_000, 28, forest(0, 28).learner),
    "2,000 columns, linear": Fit(
        20_000, 2000, stage("LinearRegression", label_col="y"), Ridge(1e-9, solver="cholesky")
    ),
    "2,000 columns, forest": forest(20_000, 2000),
    "20 classes, forest": forest(200_000, 20, label="band"),
    "regression forest": forest(200_000, 20, label="y"),
    "depth 20, forest": forest(200_000, 20, depth=20),
    "10,000 categories, forest": forest(200_000, 20, with_kind=True),
    "k = 3": kmeans(1_000_000, 28, 3),
    "k = 1,000": kmeans(200_000, 20, 1000),
    "2 dimensions, k = 64": kmeans(1_000_000, 2, 64),
    "512 dimensions, k = 64": kmeans(50_000, 512, 64),
}


def edges(shape: str) -> pl.DataFrame:
    """Uniformly random edges, changed as the name says."""
    src, dst = np.random.default_rng(1).integers(IDS, size=(2, EDGES))
    if shape == "hub":
        dst[::2] = 0
    if shape == "tiny":
        src = np.random.default_rng(2).permutation(EDGES)
        dst = src ^ 1
    factor = 0x1E3779B97F4A if shape == "sparse" else 1
    return pl.DataFrame({"src": src * factor, "dst": dst * factor})


GRAPHS = {
    "uniform graph": "uniform.parquet",
    "one huge hub": "hub.parquet",
    "many tiny components": "tiny.parquet",
    "sparse 64-bit ids": "sparse.parquet",
    "edge list as text": "uniform.txt",
}


def write_edges(name: str, path: Path) -> None:
    """In the format of the name."""
    rows = edges(name.split(".")[0])
    rows.write_csv(path, separator="\t", include_header=False) if name.endswith("txt") else rows.write_parquet(
        path, compression="snappy"
    )


def rank_with_scipy(path: Path) -> None:
    """Twenty rounds, with the ids made dense if they are not."""
    ends = (
        pl.read_csv(path, separator="\t", has_header=False) if path.suffix == ".txt" else pl.read_parquet(path)
    ).to_numpy()
    src, dst = (np.unique(ends, return_inverse=True)[1] if ends.max() > EDGES else ends).astype(np.int32).T
    ranks = np.ones(max(src.max(), dst.max()) + 1)
    matrix = sparse.csr_array((0.85 / np.bincount(src)[src], (dst, src)), shape=(len(ranks), len(ranks)))
    for _ in range(20):
        ranks = 0.15 + matrix @ ranks


def fit_with_peer(fit: Fit, path: Path) -> None:
    """From the file."""
    rows = pl.read_parquet(path)
    x = rows.select("^x.*$", *["kind"] * fit.with_kind).to_numpy(order="c")
    categories = {"categorical_feature": [fit.width]} if fit.with_kind else {}
    fit.peer.fit(x, rows[fit.learner["params"].get("label_col", "label")].to_numpy(), **categories)


def report(name: str, arguments: Command, peer: Callable[[], None] | None, allowed_bytes: float) -> None:
    """Prints one row. Each of Tindra's times is the faster of two whole processes."""

    def best(*prefix: str, threads: int | None = None) -> Any:
        command = ["env", *prefix, binaries()["tindra"], *arguments, *(["--threads", str(threads)] if threads else [])]
        return min(run(command), run(command), key=lambda done: done.seconds)

    ours, alone, narrow = best(), best(threads=1), best("TINDRA_NO_AVX512=1")
    start, theirs = time.perf_counter(), " | "
    if peer:
        peer()
        seconds = time.perf_counter() - start
        theirs = f"{seconds:.2f} | {seconds / ours.seconds:.1f}x"
    ratios = f"{alone.seconds / ours.seconds:.2f}x | {narrow.seconds / ours.seconds:.2f}x"
    memory = f"{ours.peak_bytes / 1e6:.0f} of {allowed_bytes / 1e6:.0f}"
    print(
        f"| {name} | {ours.seconds:.3f} | {theirs} | {ratios} | {memory} |",
        flush=True,
    )


def main() -> None:
    """Prints a table of the jobs whose names start with an argument, or of all."""
    print(
        "| Job | Tindra's seconds | The peer's | Lead | On one thread | With AVX2 | Peak MB, of the target |\n"
        + "|---" * 7
        + "|"
    )
    chosen = tuple(sys.argv[1:]) or ""
    with tempfile.TemporaryDirectory() as folder:
        spec, out = Path(folder, "spec.json"), Path(folder, "out.parquet")
        for name, fit in ((name, fit) for name, fit in FITS.items() if name.startswith(chosen)):
            path = made(
                f"widths-{fit.rows}-{fit.width}.parquet",
                partial(lambda fit, path: table(fit.rows, fit.width).write_parquet(path, compression="snappy"), fit),
            )
            indexer = [stage("StringIndexer", input_col="kind", output_col="index")] * fit.with_kind
            columns = [f"x{j}" for j in range(fit.width)] + ["index"] * fit.with_kind
            spec.write_text(
                json.dumps(
                    {
                        "stages": [
                            *indexer,
                            stage("VectorAssembler", input_cols=columns, output_col="features"),
                            fit.learner,
                        ]
                    }
                )
            )
            peer = None if fit.peer is None else partial(fit_with_peer, fit, path)
            report(
                name,
                ["fit", spec, "--data", path, "--out", Path(folder, "model")],
                peer,
                12 * fit.rows * len(columns) + 2e8,
            )
        for name, file in ((name, file) for name, file in GRAPHS.items() if name.startswith(chosen)):
            path, vertices = made(f"widths-{file}", partial(write_edges, file)), EDGES if "tiny" in file else IDS
            arguments: Command = [
                "graph",
                "pagerank",
                "--max-iter",
                "20",
                "--edges",
                path,
                "--out",
                out,
                "--mode",
                "overwrite",
            ]
            report(f"{name}, PageRank", arguments, partial(rank_with_scipy, path), 24 * EDGES + 64 * vertices)


if __name__ == "__main__":
    main()
