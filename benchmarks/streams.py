"""ROC AUC of StreamDetector and its peers on the labelled .npz streams in FOLDER.

Each fifth after the first is scored by a model fitted on up to 20,000 rows before it. Sets that
are not in time order are shuffled and cut to 30,000 rows.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import click
import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

from benchmarks.markdown import print_table
from benchmarks.papers.common import folder_argument, load
from monitor.outliers import LOF, GridLOF, StreamDetector
from monitor.outliers.arrays import Floats, Integers

TUNING_SETS = (
    *("http", "smtp", "shuttle", "cover", "mammography"),
    *("annthyroid", "thyroid", "satimage-2", "pendigits", "cardio"),
)
HELD_OUT_SETS = (
    *("kddcup99_u2r", "optdigits", "wilt", "wbc", "wdbc"),
    *("wine", "lympho", "glass", "ionosphere", "breastw"),
)
IN_TIME_ORDER = {"http": slice(250_000, 400_000), "smtp": slice(None), "kddcup99_u2r": slice(None)}
WINDOW = 20_000
SHUFFLED_ROWS = 30_000

Scorer = Callable[[Floats, Floats], Floats]


def stream_detector(past: Floats, coming: Floats) -> Floats:
    detector = StreamDetector(past.shape[1])
    detector.learn(past)
    detector.refit()
    return detector.score(coming)


def isolation_forest(past: Floats, coming: Floats) -> Floats:
    return -IsolationForest(random_state=0).fit(past).score_samples(coming)


def standardising(model: LOF | GridLOF) -> Scorer:
    def score(past: Floats, coming: Floats) -> Floats:
        scaler = StandardScaler().fit(past)
        return model.fit(scaler.transform(past)).score(scaler.transform(coming))

    return score


SCORERS = {
    "StreamDetector": stream_detector,
    "IsolationForest": isolation_forest,
    "LOF": standardising(LOF()),
    "GridLOF": standardising(GridLOF()),
}


def auc(scorer: Scorer, X: Floats, y: Integers) -> float:
    edges = np.linspace(0, len(X), 6).astype(int)[1:]
    scores = [scorer(X[max(0, a - WINDOW) : a], X[a:b]) for a, b in pairwise(edges)]
    return float(roc_auc_score(y[edges[0] :], np.concatenate(scores)))


def rows(folder: Path, names: Sequence[str], shuffles: int) -> Iterator[list[str]]:
    means = []
    for name in names:
        X, y = load(folder, name)
        shuffled = [
            np.random.default_rng(seed).permutation(len(X))[:SHUFFLED_ROWS]
            for seed in range(shuffles)
        ]
        orders = [IN_TIME_ORDER[name]] if name in IN_TIME_ORDER else shuffled
        means.append([np.mean([auc(s, X[o], y[o]) for o in orders]) for s in SCORERS.values()])
        yield [name, *(f"{mean:.3f}" for mean in means[-1])]
    yield ["**mean**", *(f"**{mean:.3f}**" for mean in np.mean(means, axis=0))]


@click.command(help=__doc__)
@folder_argument
@click.option("--shuffles", default=3, show_default=True, help="Orders to average over.")
def main(folder: Path, shuffles: int) -> None:
    print_table(["Tuning sets", *SCORERS], rows(folder, TUNING_SETS, shuffles))
    print_table(["Held-out sets", *SCORERS], rows(folder, HELD_OUT_SETS, shuffles))


if __name__ == "__main__":
    main()
