"""Single-machine learners, each set as close to the workload's parameters as it allows."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from workloads import Clock, test_file, train_file


def _forest(peer: str, trees: int, depth: int, width: int) -> Any:
    share = np.ceil(width**0.5) / width
    if peer == "lightgbm":
        return import_module(peer).LGBMClassifier(
            boosting_type="rf",
            n_estimators=trees,
            max_depth=depth,
            num_leaves=2**depth,
            max_bin=32,
            subsample=0.632,
            subsample_freq=1,
            feature_fraction_bynode=share,
            verbose=-1,
        )
    if peer == "xgboost":
        return import_module(peer).XGBRFClassifier(
            n_estimators=trees, max_depth=depth, max_bin=32, subsample=0.632, colsample_bynode=share
        )
    binning = {"max_bins": 32} if peer == "sklearnex" else {}
    return import_module(f"{peer}.ensemble").RandomForestClassifier(
        trees, max_depth=depth, max_features=share, n_jobs=-1, random_state=1, **binning
    )


def _boosting(peer: str) -> Any:
    if peer == "lightgbm":
        return import_module(peer).LGBMClassifier(max_depth=6, num_leaves=64, verbose=-1)
    if peer == "xgboost":
        return import_module(peer).XGBClassifier(n_estimators=100, max_depth=6, learning_rate=0.1)
    return import_module("sklearn.ensemble").HistGradientBoostingClassifier(
        max_depth=6, max_leaf_nodes=64, early_stopping=False
    )


def _grid(peer: str) -> Any:
    grid = {"n_estimators": [10, 20], "max_depth": [5, 10]}
    return import_module("sklearn.model_selection").GridSearchCV(_forest(peer, 20, 10, 28), grid, cv=3)


class _FaissKMeans:
    """Works in single precision."""

    def __init__(self) -> None:
        self.model = import_module("faiss").Kmeans(32, 64, niter=20, max_points_per_centroid=10**9)

    def fit(self, x: np.ndarray, _: None) -> None:
        self.model.train(x)

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.model.assign(x)[1]


def _kmeans(peer: str) -> Any:
    if peer == "faiss":
        return _FaissKMeans()
    return import_module(f"{peer}.cluster").KMeans(64, init="random", n_init=1, max_iter=20, tol=0, random_state=1)


def _linear(peer: str) -> Any:
    models = import_module(f"{peer}.linear_model")
    # scikit-learn's quickest least squares is its Cholesky ridge solver.
    return models.Ridge(1e-9, solver="cholesky", copy_X=False) if peer == "sklearn" else models.LinearRegression()


_TREES = ["sklearnex", "lightgbm", "xgboost"]
LEARNERS: dict[str, tuple[list[str], Callable[[str], Any]]] = {
    "csv-to-forest": (_TREES, lambda peer: _forest(peer, 20, 10, 16)),
    "linear": (["sklearn", "sklearnex"], _linear),
    "logistic": (["sklearn", "sklearnex"], lambda p: import_module(f"{p}.linear_model").LogisticRegression(C=1e9)),
    "forest": (_TREES, lambda peer: _forest(peer, 50, 12, 28)),
    "boosting": (["sklearn", "lightgbm", "xgboost"], _boosting),
    "grid-search": (_TREES, _grid),
    "kmeans": (["sklearn", "sklearnex", "faiss"], _kmeans),
}


def run(peer: str, workload: str, folder: Path, clock: Clock) -> np.ndarray:
    model = LEARNERS[workload][1](peer)
    with clock("read"):
        path = train_file(folder)
        train = pl.read_csv(path) if path.suffix == ".csv" else pl.read_parquet(path)
        text = [name for name, kind in train.schema.items() if kind == pl.String]
        codes = [pl.col(c).cast(pl.Enum(train[c].unique().sort())).to_physical() for c in text]

        def matrix(table: pl.DataFrame) -> np.ndarray:
            return table.drop("label", strict=False).with_columns(codes).to_numpy(order="c")

        x, y = matrix(train), train["label"].to_numpy() if "label" in train else None
    with clock("fit"):
        model.fit(x, y)
    x = matrix(pl.read_parquet(test_file(folder)))
    with clock("predict"):
        return model.predict(x)
