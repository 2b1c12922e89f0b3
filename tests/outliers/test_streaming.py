"""The two detectors that keep learning."""

import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest

from monitor.outliers import MaintainedGrid, StreamDetector

both = pytest.mark.parametrize("method", [MaintainedGrid, StreamDetector])


def traffic(rows, seed=0):
    return np.random.default_rng(seed).standard_t(3, (rows, 4))


def trained(model, X, mass=None):
    model.learn(X, mass)
    model.refit()
    return model


@both
@pytest.mark.parametrize("batch", [1, 37, 1500])
def test_batching_restarts_and_scoring_change_nothing(method, batch):
    X, probes = traffic(4500), traffic(40, seed=1)
    mass = np.random.default_rng(2).integers(4, size=len(X))
    whole, pieces = method(4), method(4)
    for half in np.split(np.arange(len(X)), 2):
        whole.learn(X[half], mass[half])
        for start in range(0, len(half), batch):
            rows = half[start : start + batch]
            pieces.learn(X[rows], mass[rows])
            if start % 1500 < batch:
                pieces.score(probes)
                pieces = method.restore(pieces.snapshot())
        np.testing.assert_array_equal(whole.refit(0.8), pieces.refit(0.8))
    restored = method.restore(pieces.snapshot())
    assert [restored.score(probe)[0] for probe in probes] == whole.score(probes).tolist()


@both
def test_scores_change_only_at_a_refit(method):
    model = trained(method(4), traffic(500))
    before = model.score([20, 20, 20, 20])
    model.learn(traffic(5000) + 20)
    assert model.score([20, 20, 20, 20]) == before
    model.refit()
    assert model.score([20, 20, 20, 20]) < before / 5


@both
def test_everything_is_routine_before_there_is_a_model(method):
    model = method.restore(method(2).snapshot())
    assert model.refit().shape == (0, 2)
    assert model.score([5, 5]) == 1
    assert trained(model, [0, 0]).score([5, 5]) > 3
    model.refit(decay=0)
    assert model.score([5, 5]) == 1


@both
def test_old_mass_decays(method):
    model = trained(method(1), np.full(3000, 30.0))
    for _ in range(12):
        model.learn(np.zeros(3000))
        model.refit(decay=0.5)
    assert model.score([30]) > 5 * model.score([0])


@both
def test_mass_counts_like_repetition(method):
    X = np.vstack([traffic(50) / 9, traffic(50) / 9 + 9])
    model = trained(method(4), X, [1000] * 50 + [0.1] * 50)
    assert model.score(X[50:]).min() > 3 * np.median(model.score(X[:50]))


@both
def test_memory_is_bounded(method):
    model = trained(method(4), traffic(10_000) * 20)
    size = len(model.snapshot())
    assert len(trained(model, traffic(40_000) * 20).snapshot()) < 1.1 * size


@both
def test_mistakes_are_named(method):
    with pytest.raises(ValueError, match="mass must be"):
        method(1).learn([1, 2], mass=[1, -1])
    with pytest.raises(ValueError, match="decay is"):
        method(1).refit(2)
    with pytest.raises(ValueError, match="not a snapshot"):
        method.restore(b"junk")
    with pytest.raises(ValueError, match="later release"):
        method.restore(msgspec.msgpack.encode({"version": 99}))


@both
def test_scores_do_not_depend_on_memory_layout(method):
    model, probes = trained(method(25), traffic(2500).reshape(-1, 25)), traffic(250, seed=1)
    probes = probes.reshape(-1, 25)
    assert model.score(np.asfortranarray(probes)).tolist() == [model.score(p)[0] for p in probes]


@both
def test_a_snapshot_of_release_0_2_0_opens_whole(method):
    """It learned 100 points around (50, 2), refitted, then learned a mass of 200 near (250, 2)."""
    saved = Path(__file__).with_name("released") / f"{method.__name__}.msgpack"
    model, probes = method.restore(saved.read_bytes()), [[50, 2], [50, 12], [250, 2]]
    if method is MaintainedGrid:
        np.testing.assert_allclose(model.score(probes), [1.00487822, 13.4522091, 29.1196235])
    assert model.score(probes[1]) > 3 * model.score(probes[0])
    model.refit()
    usual, odd, added = model.score(probes)
    assert odd > 3 * max(usual, added)


def test_hod_stops_a_learned_outlier_from_hiding_the_next():
    X, mass = [[0, 0], [0.5, 0], [6, 6], [0, 4]], [2000, 500, 22, 1]
    cleaned, plain = MaintainedGrid(2), trained(MaintainedGrid(2, hod=False), X, mass)
    cleaned.learn(X, mass)
    assert cleaned.refit().tolist() == [[0, 4], [6, 6]]
    assert cleaned.score([6, 6]) > 2 * plain.score([6, 6])
    cells = cleaned.cells()
    assert sorted(cells.mass[cells.peeled]) == [1, 22]
    np.testing.assert_array_equal(cells.score, cleaned.score(cells.centroids))


def test_plof_changes_only_the_dense_half():
    X = traffic(300)
    pruned, full = trained(MaintainedGrid(4), X), trained(MaintainedGrid(4, plof=False), X)
    (lof, reach), (full_lof, full_reach) = (
        model.factors(model.cells().centroids) for model in (pruned, full)
    )
    np.testing.assert_array_equal(reach, full_reach)
    np.testing.assert_array_equal(lof[lof != 1], full_lof[lof != 1])
    assert 0.4 < (lof == 1).mean() < 0.6
    assert lof.max() == full_lof.max()


def test_plof_estimates_only_the_dense_half_of_a_large_grid():
    X = traffic(3000)
    pruned, full = (
        trained(MaintainedGrid(4, width=0.05, max_cells=3000, plof=plof), X).cells()
        for plof in (True, False)
    )
    top = full.score > np.quantile(full.score, 0.98)
    np.testing.assert_allclose(pruned.score[top], full.score[top], rtol=0.05)
    np.testing.assert_allclose(pruned.score, full.score, rtol=0.35)
    assert (pruned.peeled != full.peeled).sum() < 4


@pytest.mark.parametrize("seed", range(5))
def test_a_new_point_gets_the_lof_of_the_definition(seed):
    rng = np.random.default_rng(seed)
    X, mass, k = rng.normal(size=(60, 3)) / 9 + 1e4, rng.integers(1, 5, 60), 10
    grid = trained(MaintainedGrid(3, width=1e-4, hod=False, plof=False), X, mass)
    copies, probe = np.repeat(X, mass, axis=0), rng.normal(size=3) + 1e4

    points = np.vstack([copies, probe])
    distances = np.linalg.norm(points[:, None] - copies, axis=2)
    near = distances.argsort(axis=1)[:, :k]
    distances = np.take_along_axis(distances, near, axis=1)
    reach = np.maximum(distances, distances[near, -1]).mean(axis=1)
    lof = reach[-1] * (1 / reach[near[-1]]).mean()
    np.testing.assert_allclose(grid.factors(probe), [[lof], [reach[-1]]])
    np.testing.assert_allclose(grid.nearest(probe)[0] - 1e4, copies[near[-1]].mean(axis=0) - 1e4)


def test_light_cells_far_from_the_mass_are_measured_against_it():
    X, mass = np.arange(300) + np.repeat([0, 1000], [1, 299]), np.repeat([1e6, 1], [1, 299])
    grid = trained(MaintainedGrid(1, hod=False, standardise=False), X, mass)
    assert grid.factors([1150])[1] == pytest.approx(1150, rel=0.05)


def test_one_search_gives_the_same_scores_in_any_batch():
    grid, probes = trained(MaintainedGrid(4), traffic(900)), traffic(300, seed=1)
    scores, nearest = grid.score_and_nearest(probes)
    np.testing.assert_array_equal(scores, grid.score(probes))
    np.testing.assert_array_equal(nearest, [grid.nearest(probe)[0] for probe in probes])


def test_nearest_leaves_out_peeled_cells():
    grid = MaintainedGrid(2)
    assert grid.nearest([7, 9]).tolist() == [[7, 9]]
    assert trained(grid, [[1, 2], [6, 8]], [1000, 1]).nearest([7, 9]).tolist() == [[1, 2]]


def test_a_grid_does_without_scipy_spatial():
    script = (
        "import sys, numpy; from monitor.outliers import MaintainedGrid; grid = MaintainedGrid(25);"
        "grid.learn(numpy.random.rand(500, 25)); grid.refit(); grid.score([3] * 25);"
        "sys.exit('scipy.spatial' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_lightest_cells_are_evicted():
    grid = trained(MaintainedGrid(1, max_cells=3), [0, 1, 2, 3, 4], [5, 1, 4, 2, 3])
    assert sorted(grid.cells().centroids.ravel()) == [0, 2, 4]


def test_stream_scores_do_not_depend_on_units():
    X, scale, shift = traffic(3000), [1e-6, 1, 1e3, 1e9], [0, -7, 1e6, 0]
    plain, scaled = trained(StreamDetector(4), X), trained(StreamDetector(4), X * scale + shift)
    np.testing.assert_allclose(plain.score(X), scaled.score(X * scale + shift), rtol=1e-6)


def test_stream_scores_are_calibrated():
    detector, fresh = trained(StreamDetector(4), traffic(20_000)), traffic(20_000, seed=1)
    assert np.median(detector.score(fresh)) == pytest.approx(1, abs=0.1)
    assert 0.0005 < (detector.excess(fresh) > 1).mean() < 0.015


def test_one_huge_value_does_not_hide_the_other_columns():
    X = traffic(200)
    X[0, 0] = 1e99
    assert trained(StreamDetector(4), X).excess([0, 50, 0, 0]) > 3


def test_a_value_that_breaks_a_relation_between_columns_is_found():
    rng = np.random.default_rng(0)
    items = rng.integers(1, 20, 3000)
    detector = trained(StreamDetector(2), np.column_stack([items, items * rng.normal(20, 1, 3000)]))
    assert detector.excess([[2, 40], [17, 340]]).max() < 1
    assert detector.excess([2, 340]) > 3


def test_mostly_constant_columns_do_not_outweigh_the_others():
    rng = np.random.default_rng(0)
    X = np.hstack([rng.normal(size=(3000, 8)), rng.random((3000, 15)) < 0.01])
    detector = trained(StreamDetector(23), X)
    shifted = X + np.repeat([2, 0], [8, 15])
    assert np.median(detector.score(shifted)) > np.quantile(detector.score(X), 0.9)


def test_a_column_with_rare_large_values_does_not_hide_the_others():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(100, 10, 9000), rng.random(9000) < 0.01])
    detector = trained(StreamDetector(2), X)
    assert detector.excess([100, 1]) < 1.5
    assert detector.excess([300, 0]) > 4
    assert detector.blame([300, 1])[0, 0] > 0.9
    assert 80 < detector.expected([300, 0])[0, 0] < 130
