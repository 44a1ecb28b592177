"""What is timed, and how the quality of each result is scored."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any

import inputs
import numpy as np
import polars as pl

Stage = dict[str, Any]
Score = Callable[[np.ndarray, Path], float]


class Clock(dict[str, float]):
    """Seconds by phase: `with clock("fit"): ...`."""

    @contextmanager
    def __call__(self, phase: str) -> Iterator[None]:
        start = perf_counter()
        yield
        self[phase] = self.get(phase, 0.0) + perf_counter() - start


@dataclass(frozen=True)
class Workload:
    maker: inputs.Maker
    score: Score
    stages: list[Stage] = field(default_factory=list)
    graph_command: list[str] = field(default_factory=list)


def train_file(folder: Path) -> Path:
    return next(folder.glob("train.*"))


def test_file(folder: Path) -> Path:
    return next(folder.glob("test.*"), train_file(folder))


def busiest_vertex(folder: Path) -> int:
    return int(np.bincount(pl.read_parquet(train_file(folder))["src"].to_numpy()).argmax())


def _labels(folder: Path) -> np.ndarray:
    return pl.read_parquet(test_file(folder), columns=["label"])["label"].to_numpy()


def rmse(values: np.ndarray, folder: Path) -> float:
    return float(np.sqrt(np.mean((values - _labels(folder)) ** 2)))


def accuracy(values: np.ndarray, folder: Path) -> float:
    return float(np.mean(values == _labels(folder)))


def cost_per_row(values: np.ndarray, folder: Path) -> float:
    x = pl.read_parquet(train_file(folder)).to_numpy()
    return float(sum(x[values == c].var(0).sum() * np.mean(values == c) for c in np.unique(values)))


def rank_concentration(values: np.ndarray, _: Path) -> float:
    return float(((values / values.sum()) ** 2).sum() * len(values))


def distinct(values: np.ndarray, _: Path) -> float:
    return float(len(np.unique(values)))


def sum_of_reached(values: np.ndarray, _: Path) -> float:
    return float(values[values < 1e15].sum())


def triangles(values: np.ndarray, _: Path) -> float:
    return float(values.sum() / 3)


def stage(kind: str, **params: Any) -> Stage:
    return {"type": kind, "params": params}


def _assemble(width: int, *more: str) -> Stage:
    columns = [f"x{j}" for j in range(width)] + list(more)
    return stage("VectorAssembler", inputCols=columns, outputCol="features")


def _kmeans(k: int) -> Workload:
    learner = stage("KMeans", k=k, maxIter=20, tol=0.0, initMode="random", seed=1)
    return Workload(inputs.blobs, cost_per_row, [_assemble(32), learner])


_TEXT = [f"c{j}" for j in range(4)]
_CODES = [f"{name}_code" for name in _TEXT]
_GRID = stage(
    "CrossValidator",
    estimator=stage("RandomForestClassifier", seed=1),
    grid={"numTrees": [10, 20], "maxDepth": [5, 10]},
    evaluator=stage("MulticlassClassificationEvaluator", metricName="accuracy"),
    numFolds=3,
    seed=1,
)
_SOURCE = ["--source", "{source}"]

WORKLOADS = {
    "csv-to-forest": Workload(
        inputs.customers,
        accuracy,
        [
            stage("StringIndexer", inputCols=_TEXT, outputCols=_CODES),
            _assemble(12, *_CODES),
            stage("RandomForestClassifier", numTrees=20, maxDepth=10, seed=1),
        ],
    ),
    "linear": Workload(inputs.linear, rmse, [_assemble(100), stage("LinearRegression")]),
    "logistic": Workload(inputs.logistic, accuracy, [_assemble(50), stage("LogisticRegression")]),
    "forest": Workload(
        inputs.nonlinear,
        accuracy,
        [
            _assemble(28),
            stage("RandomForestClassifier", numTrees=50, maxDepth=12, seed=1),
        ],
    ),
    "boosting": Workload(
        inputs.nonlinear,
        accuracy,
        [
            _assemble(28),
            stage("GBTClassifier", maxIter=100, maxDepth=6, maxBins=255, seed=1),
        ],
    ),
    "grid-search": Workload(inputs.nonlinear, accuracy, [_assemble(28), _GRID]),
    "kmeans": _kmeans(64),
    "kmeans-1000": _kmeans(1000),
    "pagerank": Workload(inputs.social, rank_concentration, graph_command=["pagerank", "--max-iter", "20"]),
    "components": Workload(inputs.social, distinct, graph_command=["connected-components"]),
    "components-roads": Workload(inputs.roads, distinct, graph_command=["connected-components"]),
    "bfs": Workload(inputs.social, sum_of_reached, graph_command=["bfs", *_SOURCE]),
    "sssp": Workload(inputs.social, sum_of_reached, graph_command=["sssp", *_SOURCE]),
    "sssp-roads": Workload(inputs.roads, sum_of_reached, graph_command=["sssp", *_SOURCE]),
    "triangles": Workload(inputs.social, triangles, graph_command=["triangle-count"]),
}

# The lead over the fastest peer that each phase must reach.
MUST: dict[str, dict[str, float]] = {
    "csv-to-forest": {"fit": 3, "whole": 3},
    "linear": {"fit": 2.5, "whole": 2},
    "logistic": {"fit": 3, "whole": 2},
    "forest": {"fit": 3, "predict": 1.5, "whole": 3},
    "boosting": {"fit": 2, "predict": 1.5, "whole": 2},
    "grid-search": {"fit": 8, "whole": 8},
    "kmeans": {"fit": 3, "predict": 2, "whole": 2.5},
    "pagerank": {"run": 2, "whole": 4},
    "components": {"run": 4, "whole": 5},
    "components-roads": {"run": 2, "whole": 2},
    "bfs": {"run": 15, "whole": 14},
    "sssp": {"run": 5, "whole": 3},
    "sssp-roads": {"run": 3, "whole": 2},
    "triangles": {"run": 3, "whole": 4},
}


def as_good(name: str, ours: float, theirs: float) -> bool:
    """Learners may trail the peer by 1%; graph results must agree."""
    score = WORKLOADS[name].score
    if score is accuracy:
        return ours >= theirs * 0.99
    if score in (rmse, cost_per_row):
        return ours <= theirs * 1.01
    return abs(ours - theirs) <= 1e-7 * abs(theirs)
