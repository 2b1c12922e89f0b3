"""A picture of a ranking. Needs the `plot` extra."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from monitor.table.ranking import Ranking

MAX_DOTS = 20_000
MAX_LABELS = 10
ORDINARY, ODD = "#7f93a8", "#c8322b"


def draw(ranking: Ranking, path: Path) -> None:
    """Draw the scores by row, and the rows on their first two principal components."""
    figure = Figure(figsize=(12, 5), layout="constrained")
    by_row, by_shape = figure.subplots(1, 2)
    by_row.set(title="Score of each row", xlabel="row", ylabel="score (higher is stranger)")
    by_shape.set(title="The rows, flattened", xlabel="first component", ylabel="second component")

    points, top = ranking.points, ranking.top
    directions = np.linalg.eigh(points.T @ points).eigenvectors[:, ::-1][:, :2]
    flat = np.column_stack([points @ directions, np.zeros(len(points))])
    shown = np.random.default_rng(0).permutation(len(points))[:MAX_DOTS]
    for axes, x, y in (
        (by_row, np.arange(1, len(points) + 1), ranking.scores),
        (by_shape, flat[:, 0], flat[:, 1]),
    ):
        axes.scatter(x[shown], y[shown], s=8, color=ORDINARY, alpha=0.5, linewidths=0)
        axes.scatter(x[top], y[top], s=24, color=ODD, label=f"top {len(top)}, with row numbers")
        for row in top[:MAX_LABELS]:
            axes.annotate(f" {row + 1}", (x[row], y[row]), fontsize=8, va="bottom")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*by_row.get_legend_handles_labels(), loc="outside lower center", frameon=False)
    figure.savefig(path, dpi=120)
