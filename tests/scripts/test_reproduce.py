"""The experiments, at toy sizes; and their baselines, against what each must equal or bound."""

import csv

import numpy as np
import ot
import pytest
import reproduce_hd_gaussian
import reproduce_swgg
from experiments import baselines, settings

import regot


def table(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_hd_gaussian_experiment_writes_its_tables_and_figures(tmp_path):
    design = reproduce_hd_gaussian.Design(1, dimensions=(10,), sizes=(20,), estimator_sizes=(50,))
    reproduce_hd_gaussian.run(tmp_path, design, seed=0)
    assert all((tmp_path / f"figure{number}.png").stat().st_size for number in range(1, 8))
    errors = {
        row["method"]: float(row["distance_error"])
        for row in table(tmp_path / "errors.csv")
        if (row["setting"], row["p"]) == ("HD-Gaussian", "100")
    }
    assert len(errors) == 10 and errors["HD-Gaussian (d=5)"] < errors["Gaussian"] < errors["EMD"]


def test_the_swgg_experiment_writes_its_tables_and_figures(tmp_path):
    design = reproduce_swgg.Design({300: 1}, flows=1, flow_steps=5)
    reproduce_swgg.run(tmp_path, regot.read(reproduce_swgg.SHAPE), design, seed=0)
    assert {path.name for path in tmp_path.glob("*.png")} == {"registration.png", "flows.png"}
    aligned = [row for row in table(tmp_path / "registration.csv") if row["mode"] == "align"]
    assert [float(row["share_right"]) for row in aligned] == [1, 1, 1, 1]
    assert len(table(tmp_path / "flows.csv")) == 3 * 5 * 5


@pytest.mark.parametrize("setting", settings.SETTINGS)
def test_each_setting_states_the_distance_and_map_that_a_large_sample_shows(setting):
    problem = settings.SETTINGS[setting](200_000, 6, np.random.default_rng(0))
    distance, mapping = baselines.gaussian(problem.x, problem.y)
    assert distance == pytest.approx(problem.squared_distance, rel=0.03)
    np.testing.assert_allclose(mapping(problem.test), problem.test_image, atol=0.05)


@pytest.fixture
def samples():
    problem = settings.full_gaussian(40, 6, np.random.default_rng(0))
    return problem.x, problem.y


def test_the_detours_are_couplings_that_cost_more_than_the_optimum(samples):
    x, y = samples
    knothe, mapping = baselines.monge_knothe(x, y, 2)
    np.testing.assert_allclose(np.cov(mapping(x).T), np.cov(y.T), atol=0.01)
    assert knothe == pytest.approx(((mapping(x) - x) ** 2).sum() / len(x), rel=0.01)
    assert baselines.gaussian(x, y)[0] < knothe < baselines.monge_independent(x, y, 2)[0]


def test_on_the_whole_space_the_subspace_methods_are_the_plain_ones(samples):
    ridge = baselines.gaussian(*samples, ridge=baselines.RIDGE)[0]
    assert baselines.monge_independent(*samples, 6)[0] == pytest.approx(ridge)
    assert baselines.subspace_robust(*samples, 6)[0] == pytest.approx(baselines.emd(*samples)[0])


def test_srw_lies_between_a_projected_cost_and_the_exact_one(samples):
    x, y = samples
    value, exact = baselines.subspace_robust(x, y, 2)[0], baselines.emd(x, y)[0]
    assert max(ot.emd2([], [], ot.dist(x[:, :2], y[:, :2])), exact / 3) <= value < exact
    assert exact <= baselines.sinkhorn(x, y)[0] < 1.1 * exact
