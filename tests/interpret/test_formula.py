"""The formula: on planted rules, on the examples, and under changes that must not matter."""

import json

import numpy as np
import pytest
import torch
from findings import trial
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from planted_rules import FIRST, SECOND, at, data, energy, mean, pair
from sklearn.tree import DecisionTreeClassifier

from phaselens.interpret import compare, explain, load_model, quadratic_form, save_model
from phaselens.physics import Lattice, example, make_dataset

RULES = {f"{rule.system}: {rule.name}": rule for rule in [*FIRST, *SECOND]}
MAGNET = data("ising", 0)
SPINS = MAGNET.configuration.values


def rebuilt(dataset, values, **options):
    return make_dataset(values, dataset.phase, groups=dataset.group, **options)


def quickly(dataset, model=None, **options):
    return explain(dataset, model, controls=False, **options)


@pytest.mark.parametrize(
    ("name", "seed"),
    [
        ("ising: distance 3", 4),
        ("ising: Euler characteristic", 0),
        ("ising: largest cluster", 0),
        ("honeycomb: one kind of bond", 1),
        ("potts: uniform squares", 2),
        ("xy: energy and nematic order", 3),
        ("gauge: plaquette", 4),
        ("states: spin-glass order", 0),
    ],
)
def test_a_rule_in_the_dictionary_is_recovered(name, seed):
    found = trial(RULES[name], seed)
    assert found["status"] == "explained"
    assert found["match"] > 0.999


@pytest.mark.parametrize(
    ("name", "seed"),
    [
        ("ising: number of domains", 0),
        ("ising: energy × m²", 0),
        ("ising: energy of the centre", 4),
        ("honeycomb: m² of sublattice A", 1),
        ("potts: entropy of the colours by row", 2),
        ("states: IPR of the left half", 0),
    ],
)
def test_a_rule_outside_it_is_not_claimed(name, seed):
    assert trial(RULES[name], seed)["status"] in ("partly", "unexplained")


def test_a_formula_prints_evaluates_and_knows_its_coefficients():
    result = quickly(MAGNET, lambda s: np.tanh(energy(s) + 0.7 * pair(s, 3, 2) - 2))
    formula, new = result.formula, np.random.default_rng(0).choice([-1, 1], (9, 12, 12))
    assert list(formula.terms) == ["neighbour_correlation", "correlation_along(3, 2)"]
    assert result.best_observable == "neighbour_correlation"
    _, low, high = formula.terms["correlation_along(3, 2)"]
    assert 0.34 < low <= 0.35 + 1e-4
    assert 0.35 - 1e-4 <= high < 0.36
    np.testing.assert_allclose(formula(new), energy(new) / 2 + 0.35 * pair(new, 3, 2), atol=1e-3)
    np.testing.assert_allclose(formula(new.reshape(9, -1)), formula(new))
    assert str(formula).startswith("f = C₁ + 0.35")
    assert formula.latex.startswith("f = C_1 + 0.35")
    assert formula.accuracy.value > 0.97
    assert json.dumps(result.to_dict(), allow_nan=False)
    with pytest.raises(ValueError, match=r"shape \(12, 12\)"):
        formula(new[:, :6])


def test_two_forms_of_one_observable_are_two_terms():
    result = quickly(MAGNET, lambda s: np.abs(mean(s)) + mean(s) ** 2 + energy(s) - 2.5)
    assert len(result.formula.terms) == 3
    assert sorted(result.verdict.observables) == ["magnetization_squared", "neighbour_correlation"]
    assert (
        np.corrcoef(result.formula(SPINS), np.abs(mean(SPINS)) + mean(SPINS) ** 2 + energy(SPINS))[
            0, 1
        ]
        > 0.999999
    )


def test_a_product_of_occupations_is_one_term():
    def rule(n):
        return mean(n * at(n, 1, 0) * at(n, 2, 0) * at(n, 1, 1)) - 0.8

    full = SPINS * np.sign(mean(SPINS) + 1e-9)[:, None, None] > 0
    result = quickly(rebuilt(MAGNET, full), rule)
    assert result.verdict.status == "explained"
    assert list(result.formula.terms) == ["oriented_product n(0, 0) n(1, 0) n(2, 0) n(1, 1)"]


def test_errors_on_coefficients_cover_the_truth_of_a_noisy_model():
    covered = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)

        def noisy(s, rng=rng):
            return energy(s) + 2 * mean(s) ** 2 - 2 + rng.normal(0, 0.035, len(s))

        terms = quickly(MAGNET, noisy, seed=seed).formula.terms
        _, low, high = list(terms.values())[1]
        assert set(terms) == {"neighbour_correlation", "magnetization_squared"}
        assert 0 < high - low < 0.1
        covered += low <= 1 <= high
    assert covered >= 6


def test_only_an_explained_model_is_said_to_compute_anything():
    result = quickly(MAGNET, lambda s: mean(s[:, :6]) ** 2 - 0.4)
    assert result.verdict.status == "partly"
    assert "something else" in result.finding
    assert f"{int(100 * result.formula.real.value + 0.05)}%" in result.finding
    assert not {"computes", "learned"} & set(result.finding.split())
    assert "translation" in result.finding


def test_the_order_and_the_reach_can_be_raised():
    def far(s):
        return mean(s * np.roll(s, 3, 1) * np.roll(s, 3, 2) * np.roll(s, (3, 3), (1, 2))) - 0.4

    assert quickly(MAGNET, far).verdict.status != "explained"
    assert (
        quickly(MAGNET, far, reach=4).best_observable == "product s(0, 0) s(3, 0) s(0, 3) s(3, 3)"
    )
    with pytest.raises(ValueError, match="Lower the order or the reach"):
        quickly(MAGNET, far, order=6, reach=8)


def test_a_tree_that_reads_one_site_is_a_likely_leak():
    leaked = SPINS.copy()
    leaked[:, 2, 7] = np.where(MAGNET.phase == "ordered", 1, -1)
    result = quickly(rebuilt(MAGNET, leaked), DecisionTreeClassifier(random_state=0))
    assert result.best_observable == "site[2, 7]"
    assert "likely leak" in result.finding
    assert "leak" not in quickly(MAGNET).finding


def test_a_stored_observable_only_agrees_and_one_gap_changes_nothing():
    top = SPINS[:, 0].mean(axis=1) ** 2
    top[5] = np.nan
    result = quickly(
        rebuilt(MAGNET, SPINS, observables={"top": top}), lambda s: mean(s[:, 0]) ** 2 - 0.5
    )
    assert (result.verdict.status, result.best_observable) == ("partly", "top")
    assert "real samples only" in result.finding
    assert "missing for 1 of" in " ".join(result.notes)
    with pytest.raises(ValueError, match="as a function"):
        result.formula(SPINS)


def test_the_weights_speak_for_the_formulas_term():
    result = quickly(rebuilt(MAGNET, SPINS > 0), "quadratic")
    assert result.best_observable == "magnetization_squared"
    assert list(result.contrasts[0].discovery.terms) == ["S(0, 0)"]
    assert result.contrasts[0].discovery.share.value > 0.9


def test_refits_that_disagree_change_the_headline():
    # Many sites give the label away, and each copy of the tree picks another.
    leaked = np.random.default_rng(0).choice([-1, 1], SPINS.shape)
    leaked[:, :4] = np.where(MAGNET.phase == "ordered", 1, -1)[:, None, None]
    result = explain(rebuilt(MAGNET, leaked), DecisionTreeClassifier(random_state=0))
    assert result.contrasts[0].refits["agree"] <= 1
    assert "Do not rely on this" in result.finding


def test_a_term_that_random_weights_give_too_changes_the_headline():
    class SquaredMean(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.head = torch.nn.Linear(1, 1)
            self.head.weight.data.fill_(9), self.head.bias.data.fill_(-4)

        def forward(self, spins):
            return self.head(spins.mean(dim=(1, 2))[:, None] ** 2)

    result = explain(MAGNET, SquaredMean())
    assert "random weights follows the same term" in result.finding
    assert "cannot be trained again" in result.skipped["shuffled labels"]


def test_a_simulations_warning_reaches_the_headline(states):
    flagged = states.assign(degenerate=states.degenerate + (states.group < 3))
    assert "share an energy" in quickly(flagged, lambda p: (p**2).sum(axis=1) - 0.1).finding


@pytest.mark.parametrize(
    ("name", "options", "names"),
    [
        ("potts", {"q": 4}, {"potts_order", "equal_neighbours"}),
        ("xy", {}, {"magnetization_squared", "neighbour_correlation"}),
        ("honeycomb", {}, {"staggered_magnetization_squared", "neighbour_correlation"}),
        ("triangular", {}, {"three_sublattice_order", "neighbour_correlation"}),
        ("j1j2", {}, {"stripe_order", "second_neighbour_correlation"}),
        ("gauge", {}, {"plaquette"}),
    ],
)
def test_the_default_model_finds_each_examples_order_or_energy(name, options, names):
    result = quickly(example(name, size=18, **options))
    assert result.test_accuracy >= 0.98
    assert result.verdict.status == "explained"
    assert result.best_observable in names


def test_links_in_the_other_order_give_the_plaquette_too():
    gauge = data("gauge", 0)
    swapped = rebuilt(gauge, gauge.configuration.values[..., ::-1], site_type="link")
    assert quickly(swapped).best_observable == "plaquette"


def test_occupations_are_not_called_magnetization():
    atoms = SPINS * (-1) ** np.indices((12, 12)).sum(axis=0) > 0
    result = quickly(rebuilt(MAGNET, atoms, site_type="occupation"))
    assert result.best_observable == "staggered_density_squared"
    assert "magnetization" not in result.finding


@pytest.mark.parametrize("options", [{}, {"periodic": False}])
def test_the_default_model_is_saved_and_is_a_quadratic_form(options, tmp_path):
    rng = np.random.default_rng(0)
    labels = np.arange(1200) % 3
    flips = rng.random((1200, 30)) < np.array([0.3, 0.5, 0.5])[labels, None]
    chains = (np.cumsum(flips, axis=1) % 2) | (
        rng.random((1200, 30)) < 0.3 * (labels == 2)[:, None]
    )
    model = quickly(make_dataset(chains, labels, **options)).model
    assert {"neighbour_correlation", "magnetization"} & set(model[0].names_)
    save_model(model, tmp_path / "a.npz")
    np.testing.assert_array_equal(
        load_model(tmp_path / "a.npz").predict(chains), model.predict(chains)
    )
    expected = model[-1].pair_decisions(model[0].transform(chains))[:, 1]
    np.testing.assert_allclose(
        quadratic_form(model, negative=0, positive=2)(chains), expected, atol=1e-4
    )


FEW = settings(max_examples=3, phases=[Phase.generate])
SMALL = {name: example(name, size=6, samples=60) for name in ("potts", "xy", "honeycomb")}


@FEW
@given(names=st.permutations([7, 2, 11]), one_hot=st.booleans())
def test_the_names_of_colours_change_nothing(names, one_hot):
    colours = SMALL["potts"].configuration.values
    renamed = np.eye(3)[np.argsort(names)[colours]] if one_hot else np.array(names)[colours]
    found, expected = (
        quickly(rebuilt(SMALL["potts"], each, site_type="potts")) for each in (renamed, colours)
    )
    assert found.finding == expected.finding
    assert found.best_observable in ("potts_order", "equal_neighbours")


@FEW
@given(turn=st.floats(0, 6.28), as_vectors=st.booleans())
def test_turning_every_angle_changes_nothing(turn, as_vectors):
    angles = SMALL["xy"].configuration.values
    turned = (angles + turn) % (2 * np.pi)
    turned = np.stack([np.cos(turned), np.sin(turned)], -1) if as_vectors else turned
    found, expected = (quickly(rebuilt(SMALL["xy"], each)) for each in (turned, angles))
    assert found.finding == expected.finding
    assert found.best_observable in ("magnetization_squared", "neighbour_correlation")


@FEW
@given(order=st.permutations(range(72)), low=st.sampled_from([0, -1, -0.5]))
def test_the_order_of_atoms_and_their_two_values_change_nothing(order, low):
    shots = SMALL["honeycomb"].configuration.values.reshape(-1, 72)
    positions = Lattice.named("honeycomb", 6).positions
    found, expected = (
        quickly(rebuilt(SMALL["honeycomb"], values, lattice=Lattice.from_positions(places)))
        for values, places in (
            (np.where(shots > 0, 1, low)[:, order], positions[order]),
            (shots, positions),
        )
    )
    assert found.finding == expected.finding
    assert found.best_observable in ("staggered_magnetization_squared", "neighbour_correlation")


def test_each_measurement_basis_gets_its_own_finding():
    noise = np.random.default_rng(0).choice([-1, 1], SPINS.shape)
    both = make_dataset(np.r_[SPINS, noise], np.tile(MAGNET.phase, 2))
    result = quickly(
        both.assign_coords(measurement_basis=("sample", np.repeat(["z", "x"], len(SPINS))))
    )
    assert result.best_observable == result.bases["z"].best_observable == "magnetization_squared"
    assert result.bases["x"].verdict.status == "nothing"
    assert "but not in x" in result.finding


def test_models_are_compared_on_one_split():
    models = {
        "svm": None,
        "same": lambda s: np.abs(mean(s)) - 0.6,
        "energy": lambda s: energy(s) - 1.4,
    }
    found = compare(MAGNET, models, controls=False)
    agreement = found.agreement.sel(model="svm", estimate="value")
    assert agreement.sel(other="same") > 0.999 > 0.9 > agreement.sel(other="energy")
    assert [each.best_observable for each in found.results.values()] == [
        "magnetization_squared"
    ] * 2 + ["neighbour_correlation"]
    assert len({tuple(each.contrasts[0].points.row.values) for each in found.results.values()}) == 1
    assert "do not all lead to the same term" in found.finding
    with pytest.raises(ValueError, match="at least two"):
        compare(MAGNET, ["quadratic"])
