import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from toy_models import ising_snapshots, nematic_snapshots

from phaselens.interpret import explain, lowest_rank, rank_observables
from phaselens.interpret.split import split_groups
from phaselens.physics import SpinEnsemble, make_dataset, simulate

TEMPERATURES = np.repeat([1.8, 1.9, 2.0, 2.2, 2.3, 2.4, 2.6, 3.0, 3.4, 3.8], 100)
WINDOWS = {"ordered": "T<=2", "disordered": "T>=3"}
SPINS = ising_snapshots(TEMPERATURES)


def magnet(spins=SPINS):
    return make_dataset(spins, parameters={"T": TEMPERATURES}, windows=WINDOWS, kind="snapshots")


def squared_magnetization(rows):
    return rows.reshape(len(rows), -1).mean(axis=1) ** 2


def test_localization_gives_the_ipr(localization):
    assert localization.test_accuracy > 0.97
    assert localization.best_observable == "ipr"
    assert localization.split_by == "disorder realization"
    assert not localization.too_few_samples
    assert localization.contrasts[0].controls["shuffled_labels"].status == "nothing"
    assert all(0.5 < each.value < 5 for each in localization.scan.crossings.values())


def test_results_show_as_a_few_lines_of_words(localization):
    (contrast,) = localization.contrasts
    parts = [contrast, contrast.verdict, contrast.form, contrast.discovery, localization.scan]
    for text in map(repr, parts):
        assert len(text) < 1500
        assert "array" not in text
    assert f"{contrast.verdict.within:.1%}" in repr(contrast.verdict)
    assert repr(localization.scan).count("±") == 3


def test_names_stay_text_in_a_notebook():
    own = {"<b>m2</b>": lambda spins: spins.mean() ** 2}
    result = explain(magnet(), squared_magnetization, candidates=own, controls=False)
    for shown in (result._repr_html_(), result.contrasts[0]._repr_html_()):
        assert "&lt;b&gt;m2" in shown
        assert "<b>" not in shown


def test_the_heisenberg_chain_gives_the_ipr_alone_or_in_a_tie():
    windows = {"thermal": (0.5, 1), "localized": (8, 10)}
    plan = SpinEnsemble("heisenberg", size=8, disorder=windows, energy_densities=[0.8, 1.0])
    result = explain(simulate(plan, workers=1), controls=False)
    assert "ipr" in [result.best_observable, *result.tied_with]


def test_too_few_samples_are_reported_as_that(states):
    result = explain(states.isel(sample=slice(0, 2800, 40)), controls=False)
    assert "too few samples" in result.finding


def test_the_ferromagnet_gives_the_squared_magnetization():
    result = explain(magnet())
    assert result.best_observable == "magnetization_squared"
    assert list(result.contrasts[0].discovery.terms) == ["S(0, 0)"]
    assert result.contrasts[0].refits == {"agree": 4, "total": 4}
    assert 2.2 < result.scan.crossings[None].value < 2.9


def test_the_antiferromagnet_gives_momentum_pi_pi():
    result = explain(magnet(ising_snapshots(TEMPERATURES, coupling=-1)), controls=False)
    assert result.best_observable == "staggered_magnetization_squared"
    assert list(result.contrasts[0].discovery.terms) == ["S(π, π)"]


def test_the_nematic_needs_rank_two_and_gives_the_quadrupolar_tensor():
    dataset = make_dataset(*nematic_snapshots(600))
    assert lowest_rank(dataset, max_rank=3).lowest == 2
    result = explain(dataset, controls=False)
    assert result.best_observable == "nematic_order"
    assert "quadrupolar tensor" in result.contrasts[0].discovery.legend
    assert result.contrasts[0].discovery.share.value > 0.9


@pytest.mark.parametrize(
    "spins", [SPINS * 1e-6, SPINS * 1e6, SPINS > 0, (SPINS > 0).astype(np.uint8)]
)
def test_the_units_of_snapshots_change_nothing(spins):
    found, expected = (explain(magnet(each), controls=False) for each in (spins, SPINS))
    assert found.finding == expected.finding


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_the_units_of_probabilities_change_nothing(states, localization, unit):
    result = explain(states.assign(probability=states.probability * unit), controls=False)
    assert result.finding == localization.finding


class SquaredMean(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.head = torch.nn.Linear(1, 2)
        self.head.weight.data, self.head.bias.data = (
            torch.tensor([[0.0], [9.0]]),
            torch.tensor([4.0, 0]),
        )

    def forward(self, spins):
        return self.head(spins.mean(dim=(1, 2))[:, None] ** 2).softmax(dim=1)


@pytest.mark.parametrize(
    "model", [lambda x: squared_magnetization(x) - 0.4, SquaredMean(), "mlp", "rbf"]
)
def test_other_kinds_of_model(model):
    result = explain(magnet(), model, refits=1)
    assert result.test_accuracy > 0.85
    assert "magnetization_squared" in [result.best_observable, *result.tied_with]


def test_a_users_pipeline_is_opened_through_its_scaler():
    other = ising_snapshots(np.repeat([1.9, 3.4], 300), seed=1).reshape(600, -1)
    model = make_pipeline(StandardScaler(), SVC(kernel="poly", degree=2, coef0=1))
    result = explain(magnet(), model.fit(other, np.repeat([7, 3], 300)), trained_on=[])
    assert result.best_observable == "magnetization_squared"
    assert "S(0, 0)" in result.contrasts[0].discovery.terms


@pytest.mark.parametrize(
    "model", [KNeighborsClassifier(1), RandomForestClassifier(30, random_state=0)]
)
def test_a_model_that_memorised_noise_learned_nothing(model):
    rng = np.random.default_rng(0)
    noise, labels = rng.choice([-1, 1], (400, 6, 6)), rng.integers(2, size=400)
    result = explain(make_dataset(noise, labels), model.fit(noise.reshape(400, -1), labels))
    assert "learned nothing" in result.finding
    assert result.best_observable is None


def test_the_groups_that_a_model_saw_are_left_out_of_the_test():
    dataset = make_dataset(SPINS, TEMPERATURES < 2.35, groups=np.arange(1000) % 10 * 1.0)
    result = explain(dataset, lambda x: squared_magnetization(x) - 0.4, trained_on=range(7))
    assert (result.counts["test"], result.counts["test_groups"]) == (300, 3)


def test_a_users_own_candidate_explains_what_ours_cannot():
    spins = np.random.default_rng(0).normal(size=(600, 6, 6))

    def corner(sample):
        return sample[..., 0, 0] * sample[..., 3, 2]

    dataset = make_dataset(spins, corner(spins) > 0)
    assert explain(dataset, corner).verdict.status == "unexplained"
    assert explain(dataset, corner, candidates={"corner": corner}).best_observable == "corner"
    with pytest.raises(ValueError, match="'broken' failed"):
        explain(dataset, corner, candidates={"broken": lambda sample: sample[99]})


def test_three_phases():
    parts = [
        ising_snapshots(np.full(200, t), coupling=j, seed=n)
        for n, (t, j) in enumerate([(2.0, 1), (2.0, -1), (3.5, 1)])
    ]
    result = explain(
        make_dataset(np.vstack(parts), np.repeat(["ferro", "anti", "para"], 200)), refits=1
    )
    assert result.test_accuracy > 0.9
    found = {(c.negative, c.positive): c.verdict.best_observable for c in result.contrasts}
    assert found["ferro", "para"] == "magnetization_squared"
    assert found["anti", "para"] == "staggered_magnetization_squared"


def test_a_capped_training_set_and_tuning_are_reported():
    result = explain(magnet(), max_training_samples=100, tune=True, controls=False)
    assert result.counts["train"] == 100
    assert result.counts["test"] >= 150
    assert "trained on 100 of" in " ".join(result.notes)
    assert "Cross-validation" in " ".join(result.notes)


def test_a_model_that_reads_two_observables_gets_both():
    first, second, other = np.random.default_rng(0).normal(size=(3, 1000))
    output = np.tanh(first) + 0.6 * second
    verdict = rank_observables(output, {"a": first, "b": second, "c": other}, output > 0)
    assert sorted(verdict.observables) == ["a", "b"]


def test_equivalent_candidates_tie_and_a_bystander_does_not():
    rng = np.random.default_rng(0)
    positive = np.arange(1000) % 2 == 0
    read, bystander = rng.normal(size=(2, 1000)) + 8 * positive
    verdict = rank_observables(read - 4, {"c": bystander, "a": read, "b": np.exp(read)}, positive)
    assert sorted([verdict.best_observable, *verdict.tied_with]) == ["a", "b"]


@pytest.mark.parametrize(
    ("planted", "seeds"),
    [(False, 100), (True, 20)],
    ids=["shuffled labels", "a rule outside the list"],
)
def test_at_most_one_seed_in_20_gives_a_false_finding(planted, seeds):
    findings = 0
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        if planted:
            spins = rng.choice([-1, 1], (240, 4, 4))
            labels = spins[:, 0, 0] * spins[:, 2, 1] > 0
        else:
            spins, labels = rng.permutation(SPINS)[:240], rng.integers(2, size=240)
        result = explain(make_dataset(spins, labels), "quadratic", controls=False, seed=seed)
        findings += result.best_observable is not None
    assert findings <= seeds // 20


@given(seed=st.integers(0, 10**6), groups=st.integers(2, 30))
def test_a_split_never_cuts_a_group(seed, groups):
    rng = np.random.default_rng(seed)
    group = rng.permutation(np.arange(3 * groups).repeat(4))
    train, test = split_groups(group % 3, group, rng)
    assert not set(group[train]) & set(group[test])
    assert set(group[train] % 3) == set(group[test] % 3) == {0, 1, 2}
    assert len(train) + len(test) == len(group)
