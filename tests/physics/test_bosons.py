import numpy as np
import pytest
import xarray as xr
from exact_bosons import exact_averages
from hypothesis import given
from hypothesis import strategies as st

from phaselens import physics
from phaselens.physics import coarsen, compress, sample_bosons, summarize
from phaselens.physics.autocorrelation import standard_error
from phaselens.physics.bosons import vertices
from phaselens.physics.bosons.chain import Chain
from phaselens.physics.bosons.measure import COLUMNS
from phaselens.physics.bosons.model import boson_model

NAMES = ("energy", "density", "structure_factor", "winding_squared")
# Exact diagonalisation of the 3 x 3 triangular lattice: cut-off, t, U, V, mu, beta, then NAMES.
REFERENCE = [
    (1, 0.1, 0, 1, 3, 4, -1.0364798, 0.5, 0.080901208, 0.15201039),
    (1, 0.08, 0, 1, 4.5, 10, -2.0076478, 0.66666575, 0.10797530, 0.052617563),
    (1, 0.2, 0, 1, 3, 10, -1.2157501, 0.5, 0.056459783, 3.0189355),
    (2, 0.0378, 1, 0, 0.384, 20, -0.41262701, 0.99761945, 0.015844493, 1.3482148),
    (2, 0.06, 1, 0, 0.4, 10, -0.49081866, 1.0300724, 0.035739907, 2.1392888),
]
SOFT = {"size": 3, "t": 0.11, "mu": -0.35, "U": 0.8, "V": 0.1, "beta": 3.0, "max_occupation": 2}


def model_of(row):
    return dict(zip(("max_occupation", "t", "U", "V", "mu", "beta"), row, strict=False), size=3)


def measured(samples=40_000, thinning=4, **model):
    run = sample_bosons(samples=samples, thinning=thinning, slices=1, workers=1, **model)
    return summarize(run).isel(point=0)


def deviations(summary, exact):
    """How many standard errors each mean is from the exact value."""
    own = summary.sel(quantity=list(exact))
    return abs(own["mean"].values - list(exact.values())) / own["error"].values


@pytest.mark.parametrize("row", REFERENCE)
def test_reference_table(row):
    summary = measured(**model_of(row))
    assert deviations(summary, dict(zip(NAMES, row[6:], strict=True))).max() < 4
    assert (summary["error"] / abs(summary["mean"])).sel(quantity=list(NAMES[:3])).max() < 0.005


def test_our_exact_solver_reproduces_the_table():
    exact = exact_averages(**model_of(REFERENCE[0]))
    np.testing.assert_allclose([exact[name] for name in NAMES], REFERENCE[0][6:], rtol=1e-4)


@pytest.mark.parametrize(
    "model",
    [
        {"size": 3, "t": 0.15, "mu": 1.7, "V": 1.0, "beta": 5.0, "max_occupation": 1},
        {"size": 3, "t": 0.3, "mu": -1.0, "V": -0.2, "beta": 2.0, "max_occupation": 1},
        {"size": 3, "t": 0.4, "mu": 0.2, "beta": 3.0, "max_occupation": 1, "lattice": "square"},
    ],
)
def test_hard_core_bosons_match_exact_diagonalisation(model):
    assert deviations(measured(**model), exact_averages(**model)).max() < 4


def test_soft_core_bosons_match_exact_diagonalisation():
    # At this mu, states with more than six bosons weigh too little to matter.
    model = SOFT | {"mu": -0.5, "beta": 6.0}
    assert deviations(measured(**model), exact_averages(**model, most=6)).max() < 4


@pytest.mark.parametrize("lattice", ["triangular", "square"])
def test_the_winding_followed_through_a_loop_is_that_of_its_hops(lattice):
    model = boson_model(size=4, t=0.2, mu=0.3, beta=6.0, max_occupation=3, lattice=lattice)
    chain = Chain(model, np.random.default_rng(0), ordered=False)
    chain.tuning.loops = 1
    counted, followed, _ = chain.run(3000)
    assert counted[:, COLUMNS.index("winding_squared")].max() > 4
    np.testing.assert_allclose(followed, counted, atol=1e-9)


@pytest.mark.parametrize("sweeps", [2048, 2100, 4096, 4100])
def test_a_few_more_sweeps_of_thermalisation_do_not_unsettle_a_chain(sweeps):
    model = boson_model(size=6, t=0.08, mu=3.0, V=1.0, beta=10.0, max_occupation=1)
    chain = Chain(model, np.random.default_rng(0), ordered=False)
    chain.thermalise(sweeps, lambda: None)
    assert chain.tuning.settled


def test_a_wrong_vertex_weight_fails_the_comparison(monkeypatch):
    right = vertices.vertex_weights

    def without_bose_factors(model):
        return {legs: w if legs[:2] == legs[2:] else model.t for legs, w in right(model).items()}

    monkeypatch.setattr(vertices, "vertex_weights", without_bose_factors)
    vertices.vertex_table.cache_clear()
    try:
        summary = measured(4000, **model_of(REFERENCE[4]))
    finally:
        vertices.vertex_table.cache_clear()
    assert deviations(summary, dict(zip(NAMES, REFERENCE[4][6:], strict=True))).max() > 20


def test_without_hopping_the_sites_are_independent():
    n = np.arange(16)
    energy = n * (n - 1) / 2 - 0.9 * n
    weights = np.exp(-2 * energy) / np.exp(-2 * energy).sum()
    summary = measured(8000, size=4, t=0.0, mu=0.9, beta=2.0)
    assert deviations(summary, {"density": weights @ n, "energy": weights @ energy}).max() < 4
    assert summary["mean"].sel(quantity="winding_squared") == 0


@pytest.mark.parametrize(("mu", "density"), [(-30.0, 0), (30.0, 1)])
def test_an_extreme_potential_empties_or_fills_the_lattice(mu, density):
    run = sample_bosons(size=3, t=0.1, mu=mu, V=1.0, beta=2.0, max_occupation=1, samples=40)
    assert (run.density == density).all()
    np.testing.assert_allclose(run.energy, density * (3 - mu))


def test_particle_hole_symmetry():
    few, many = (
        measured(4000, size=6, t=0.2, mu=3 + shift, V=1.0, beta=3.0, max_occupation=1)
        for shift in (-0.8, 0.8)
    )
    mirrored = many["mean"].where(many.quantity != "density", 1 - many["mean"])
    apart = abs(few["mean"] - mirrored) / np.hypot(few["error"], many["error"])
    assert apart.drop_sel(quantity="energy").max() < 4
    assert few["mean"].sel(quantity="density") < 0.47


def test_the_default_cut_off_is_high_enough():
    model = {"size": 4, "t": 0.06, "mu": 0.384, "beta": 8.0}
    default = boson_model(**model).max_occupation
    low, own, high = (measured(8000, max_occupation=n, **model) for n in (2, None, default + 2))

    def apart(other):
        return (abs(own["mean"] - other["mean"]) / np.hypot(own["error"], other["error"])).max()

    assert apart(high) < 4 < apart(low)


def test_frames_conserve_particles_and_coarsen_exactly():
    fine, coarse = (sample_bosons(**SOFT, samples=40, slices=n, seed=3) for n in (12, 4))
    assert fine.frames.dtype == np.int8
    differences = fine.frames[:, 1:]
    assert differences.any()
    assert not differences.sum("channel").any()
    assert not differences.sum(["y", "x"]).any()
    np.testing.assert_allclose(fine.frames[:, 0].mean(["y", "x"]), fine.density)
    xr.testing.assert_equal(coarsen(fine, 4).frames, coarse.frames)


def test_fine_frames_hold_the_winding_numbers():
    run = sample_bosons(size=6, t=0.3, mu=0.0, beta=6.0, max_occupation=1, samples=40, slices=256)
    assert run.winding.any()
    np.testing.assert_allclose(physics.estimate_winding(run.frames.values), run.winding, atol=1e-9)


@given(slices=st.sampled_from([1, 2, 3, 6, 12]), seed=st.integers(0, 1000))
def test_compression_keeps_equally_spaced_slices(slices, seed):
    lines = np.random.default_rng(seed).integers(0, 4, (2, 12, 3, 3)).astype(np.uint8)
    np.testing.assert_array_equal(
        compress(lines, slices).cumsum(axis=1)[:, :-1], lines[:, :: 12 // slices]
    )


@given(st.lists(st.floats(0, 10), min_size=4, max_size=4).filter(any))
def test_loop_equations_have_the_fewest_bounces(weights):
    flows = vertices.fewest_bounces(np.array(weights))
    np.testing.assert_allclose(flows.sum(axis=1), weights, atol=1e-12)
    np.testing.assert_array_equal(flows, flows.T)
    assert np.trace(flows) == pytest.approx(max(2 * max(weights) - sum(weights), 0), abs=1e-12)


def test_error_bars_allow_for_autocorrelation():
    series = np.repeat(np.random.default_rng(0).normal(size=4000), 25)
    assert standard_error(series) == pytest.approx(4000**-0.5, rel=0.1)


def test_chains_in_different_phases_are_reported_and_not_averaged():
    run = sample_bosons(**SOFT, samples=2000)
    run["sweep_mean"].loc[{"quantity": "density"}] += 0.3 * (run.group == 1)
    with pytest.warns(physics.ChainWarning, match="chains disagree"):
        summary = summarize(run).isel(point=0)
    assert (
        summary["mean"].isnull().values.tolist() == (summary.quantity == "density").values.tolist()
    )


def test_too_short_a_thermalisation_is_reported():
    with pytest.warns(physics.ChainWarning, match="too short"):
        sample_bosons(**SOFT, samples=400, thermalisation=10)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"t": -0.1}, ValueError, "sign problem"),
        ({"beta": 0}, ValueError, "beta must be greater than 0"),
        ({"size": 2}, ValueError, "too small"),
        ({"size": 4}, ValueError, "Try size=6"),
        ({"U": 0.0, "V": 0.0, "mu": 1.0, "max_occupation": None}, ValueError, "more than 15"),
        ({"size": 240, "beta": 1e7}, MemoryError, "operators needs about"),
        ({"samples": 10**9, "slices": 4096}, (MemoryError, ValueError), "store|limit"),
    ],
)
def test_bad_input_is_refused_before_any_work(change, error, message):
    with pytest.raises(error, match=message):
        sample_bosons(**SOFT | change)
