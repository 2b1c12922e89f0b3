"""Time the outlier methods beside their peers, in CPU seconds on one thread.

FOLDER holds http.npz, cover.npz and shuttle.npz.
"""

import multiprocessing
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
from sklearn.datasets import make_blobs
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor

from benchmarks.markdown import print_table
from benchmarks.papers.common import agreement, folder_argument, load, standardised, timed, top
from benchmarks.peers import random_cut_forest
from monitor.outliers import IHOD, LOF, PLOF, GridLOF, MaintainedGrid, StreamDetector
from monitor.outliers.arrays import Floats

K = 10
INTERVALS = (10, 14, 30, 100, 1000)
GRID_SIZES = (1024, 4096, 8192)
STREAM_ROWS, SLOW_PEER_ROWS = 200_000, 20_000
BATCH, REFIT_EVERY = 1000, 10_000


def clustered(rows: int) -> Floats:
    return make_blobs(rows, 7, centers=8, random_state=0)[0]


def fits(folder: Path) -> None:
    """Exact LOF, PLOF and grid-LOF against scikit-learn's LOF."""
    sets = {"clustered": clustered(200_000)}
    sets |= {name: standardised(load(folder, name)[0]) for name in ("http", "cover", "shuttle")}
    exact_rows, grid_rows = [], []
    for name, X in sets.items():
        with warnings.catch_warnings(action="ignore"):  # It warns of duplicates.
            _, theirs = timed(LocalOutlierFactor(K).fit, X)
        ours = [timed(method(K).fit, X)[1] for method in (LOF, PLOF)]
        times = [f"{seconds:.2f} s ({theirs / seconds:.1f}x)" for seconds in ours]
        exact_rows.append([name, f"{len(X):,} x {X.shape[1]}", f"{theirs:.1f} s", *times])

        _, distinct = np.unique(X, axis=0, return_index=True)
        truth = LOF(K).fit(X[distinct]).scores_
        grid_rows.append([name])
        for intervals in INTERVALS:
            grid, seconds = timed(GridLOF(K, intervals).fit, X)
            _, recall = agreement(truth, grid.scores_[distinct])
            grid_rows[-1].append(f"{theirs / seconds:.0f}x / {recall:.2f}")
    print_table(["Data", "Shape", "scikit-learn", "LOF", "PLOF"], exact_rows)
    print("Grid-LOF: times faster than scikit-learn / recall\n")
    print_table(["Data", *(f"{intervals} intervals" for intervals in INTERVALS)], grid_rows)


def memory(_: Path) -> None:
    """Peak memory of a fresh process that fits a million rows with default settings."""
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        rows = pool.imap(_fit_a_million, (LOF, PLOF, GridLOF, IHOD))
        print_table(["1,000,000 x 7", "CPU seconds", "Peak MB"], rows)


def _fit_a_million(method: type[LOF | GridLOF | IHOD]) -> list[str]:
    _, seconds = timed(method().fit, clustered(1_000_000))
    # getrusage would count the parent's memory too.
    [peak] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return [method.__name__, f"{seconds:.1f}", f"{int(peak) / 1024:.0f}"]


def refits(folder: Path) -> None:
    """A full `MaintainedGrid`'s refit, with and without PLOF."""
    rng = np.random.default_rng(0)
    sets = {
        "clustered": clustered(50_000),
        "cover": rng.permutation(standardised(load(folder, "cover")[0]))[:50_000],
        "sparse": rng.standard_t(3, (50_000, 25)) * (rng.random((50_000, 25)) < 0.2),
    }
    rows = ([name, *_refit_row(X, cells)] for name, X in sets.items() for cells in GRID_SIZES)
    print_table(["Data", "Cells", "Without PLOF", "With", "Top 1% shared"], rows)


def _refit_row(X: Floats, cells: int) -> list[str]:
    seconds, highest = [], []
    for plof in (False, True):
        grid = MaintainedGrid(X.shape[1], max_cells=cells, plof=plof)
        grid.learn(X)
        seconds.append(min(timed(grid.refit)[1] for _ in range(3)))
        highest.append(top(grid.cells().score, grid.n_cells // 100))
    return [
        f"{grid.n_cells:,}",
        f"{1000 * seconds[0]:.0f} ms",
        f"{1000 * seconds[1]:.0f} ms ({seconds[0] / seconds[1]:.1f}x)",
        f"{np.isin(*highest).mean():.2f}",
    ]


def stream(folder: Path | None) -> None:
    """The maintained detectors, scoring, learning and refitting, against stream peers."""
    sets = {"clustered": clustered(STREAM_ROWS)}
    if folder:
        sets["cover"] = standardised(load(folder, "cover")[0][:STREAM_ROWS, :7])
    rates = [dict(_rates(X)) for X in sets.values()]
    rows = [
        [name, *(f"{of[name]:,.0f} ({next(iter(of.values())) / of[name]:.1f}x)" for of in rates)]
        for name in rates[0]
    ]
    print("Rows a CPU second on 7 columns (and how many times faster the first is)\n")
    print_table(["Detector", *sets], rows)


def _rates(X: Floats) -> Iterator[tuple[str, float]]:
    from coniferest.isoforest import IsolationForest as Coniferest

    few = X[:SLOW_PEER_ROWS]
    yield "StreamDetector", len(X) / timed(_maintain, StreamDetector, X, BATCH)[1]
    yield "StreamDetector, batches of 100", len(X) / timed(_maintain, StreamDetector, X, 100)[1]
    yield "StreamDetector, row by row", len(few) / timed(_maintain, StreamDetector, few, 1)[1]
    yield "MaintainedGrid", len(few) / timed(_maintain, MaintainedGrid, few, BATCH)[1]
    unit = (few - few.min(axis=0)) / np.ptp(few, axis=0)
    records = [dict(enumerate(row)) for row in unit.tolist()]
    yield "River HalfSpaceTrees", len(few) / timed(_half_space_trees, records)[1]
    if random_cut_forest.is_available():
        yield "Random Cut Forest", len(few) / random_cut_forest.score_stream(few)[1]
    peers = {
        "scikit-learn LOF": LocalOutlierFactor(K, novelty=True),
        "scikit-learn IsolationForest": IsolationForest(random_state=0),
        "coniferest IsolationForest": Coniferest(n_jobs=1, random_seed=0),
    }
    for name, peer in peers.items():
        peer.fit(X[:REFIT_EVERY])
        yield f"{name}, scoring only", len(few) / timed(peer.score_samples, X[-len(few) :])[1]


def _maintain(method: type[StreamDetector | MaintainedGrid], X: Floats, batch: int) -> None:
    detector = method(X.shape[1])
    for start in range(0, len(X), batch):
        detector.score(X[start : start + batch])
        detector.learn(X[start : start + batch])
        if start % REFIT_EVERY == 0:
            detector.refit(decay=0.9)


def _half_space_trees(records: list[dict[int, float]]) -> None:
    from river.anomaly import HalfSpaceTrees

    trees = HalfSpaceTrees(seed=0)
    for record in records:
        trees.score_one(record)
        trees.learn_one(record)


PARTS = {"fits": fits, "memory": memory, "refits": refits, "stream": stream}


@click.command(help=__doc__)
@folder_argument
@click.option("--only", type=click.Choice(list(PARTS)), multiple=True)
def main(folder: Path, only: tuple[str, ...]) -> None:
    for part in only or PARTS:
        PARTS[part](folder)


if __name__ == "__main__":
    main()
