"""The gallery's verdicts, on made-up results that agree with a paper and on some that do not."""

import importlib
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from phaselens.physics import open_dataset
from phaselens.reports.figures.comparison import (
    Claim,
    accuracy_claim,
    comparison_table,
    falls,
    over_seeds,
    vanishes,
)
from phaselens.reports.figures.mbl.variance import peak_of, variance_peak

DOCS = Path(__file__).parents[2] / "docs"


def stored(paper, number):
    (file,) = (DOCS / "gallery" / paper).glob(f"fig{number:02}_*.nc")
    script = importlib.import_module(f"phaselens.reports.figures.{paper}.{file.stem}")
    return script, open_dataset(file).load()


def verdict(paper, number, subject, **made_up):
    """One row's verdict, once these variables of the gallery's result are replaced."""
    script, result = stored(paper, number)
    for name, value in made_up.items():
        value = value(result) if callable(value) else value
        result[name] = xr.zeros_like(result[name], dtype=float) + value
    return next(claim.agrees for claim in script.claims(result) if subject in claim.subject)


def by_slices(*values):
    return xr.DataArray(list(values), dims="slices")


@pytest.mark.parametrize(
    ("series", "expected"),
    [
        ([5, 4, 3, 2], True),
        ([5, 3, 3.1, 3], True),
        ([5, 2, 3, 4], False),
        ([5, 2, 2.2, 2.4], False),
        ([5, 5, 5, 4.9], False),
        ([5, np.nan, 3, 2], False),
    ],
)
def test_a_series_falls_only_if_it_never_clearly_rises(series, expected):
    assert falls(series, [0.1] * 4) is expected


def test_a_value_vanishes_only_if_its_error_could_have_shown_otherwise():
    cases = [(0.03, 0.04), (0.19, 0.04), (0.0, 0.5), (np.nan, 0.04)]
    assert [vanishes(*case, 0.25) for case in cases] == [True, False, False, False]


def test_every_accuracy_in_a_row_must_agree():
    ours = xr.DataArray([[0.99, 0.985, 0.995], [0.77, 0.76, 0.78]], dims=("size", "estimate"))
    assert accuracy_claim("", [0.988, 0.775], ours, "").agrees
    assert not accuracy_claim("", [0.988, 0.995], ours, "").agrees
    assert "Ours is higher" in accuracy_claim("", [0.9, 0.775], ours, "").verdict


def test_the_seeds_widen_an_error():
    table = xr.Dataset({"x": ("seed", [1.0, 2.0, 3.0]), "x_error": ("seed", [0.5] * 3)})
    found = over_seeds(table, "x")
    assert (found.x, found.x_error) == pytest.approx((2, (0.25 + 1 / 3) ** 0.5))


def test_a_guess_is_marked_and_a_yes_needs_no_reason():
    no = Claim("", "", "", "", False, "It is 3.", "noise.")
    assert no.verdict == "**No.** It is 3. *A guess:* noise."
    assert no._replace(agrees=True).verdict == "yes"


FALLING, DIPPING = by_slices(5, 4, 3, 2, 0.1), by_slices(5, 2, 1, 3, 0.1)
SHARP = {"width_error": 0.05, "scatter": FALLING, "scatter_error": 0.05}
ON_THE_PEAK = {"peak": 2, "peak_error": 0.05, "crossing_error": 0.05}
AT_THE_LIMIT = ON_THE_PEAK | {"crossing": 2, "peak_limit": 3, "peak_limit_error": 0.1}


def supersolid(result):
    return (result.structure_factor > 0.02) & (result.superfluid_density > 0.005)


def winding_errors(series):
    return lambda result: series.where(result.estimator != "constant", 1.5)


def step_at(hopping):
    return lambda result: result.t < hopping


def scoring(*values, along=None):
    """Accuracies, each with an interval of ±0.1%."""
    middle = xr.DataArray(list(values), dims=along) if along else values[0]
    return middle + xr.DataArray([0, -0.001, 0.001], dims="estimate")


def by_degree(*values):
    return scoring(0.475, *values, 0.999, along="kernel")


def growing_by(amount):
    return lambda result: 1 + amount * (result["size"] - 8) / 4


RISING = by_degree(0.97, 0.975, 0.98, 0.985, 0.99)
FLAT_CONTROL = {"crossing": lambda r: r.energy_density, "control_accuracy": 0.9, "control": 2}


@pytest.mark.parametrize(
    ("row", "fixed", "name", "good", "bad"),
    [
        (("qmc", 1, "slices in"), {}, "operators", 20_000, 19_000),
        (("qmc", 2, "accuracy deep"), {}, "accuracy", 0.995, 0.98),
        (("qmc", 2, "what it reads"), {}, "importance", np.array([1, 9]), np.array([5, 6])),
        (("qmc", 3, "fall of P"), {}, "probability", step_at(0.13), lambda r: 1 - 4 * r.t),
        (
            ("qmc", 3, "the same, against"),
            {"three_class": step_at(0.09)},
            "confused",
            step_at(0.09),
            step_at(0.17),
        ),
        (("mbl", 3, "linear kernel"), {}, "accuracy", RISING, scoring(0.58)),
        (
            ("mbl", 3, "degree 2 to 6"),
            {},
            "accuracy",
            RISING,
            by_degree(0.97, 0.99, 0.975, 0.985, 0.99),
        ),
        (("mbl", 3, "degree 2 to 6"), {}, "accuracy", RISING, RISING - 0.01),
        (("mbl", 3, "C from"), {}, "by_c", 0.97, lambda r: 0.97 - 0.02 * (r.C == 100)),
        (("mbl", 3, "RBF kernel"), {}, "accuracy", RISING, scoring(0.98)),
        (("mbl", 3, "support vectors"), {"support_error": 0.002}, "support_fraction", 0.1, 0.09),
        (("mbl", 4, "RBF kernel"), {}, "accuracy", scoring(0.998), scoring(0.98)),
        (("mbl", 5, "trained at"), FLAT_CONTROL, "control", 2, lambda r: r.energy_density),
        (("mbl", 5, "trained at"), FLAT_CONTROL, "control_accuracy", 0.9, 0.99),
        (("mbl", 6, "quadratic"), {}, "quadratic", scoring(0.93), scoring(0.91)),
        (("mbl", 7, "mean w_ii"), {"off_diagonal_mean": -1.8e-3}, "diagonal_mean", 22, 20),
        (("mbl", 7, "mean w_ii"), {"diagonal_mean": 22}, "off_diagonal_mean", -1.8e-3, -1e-2),
        (("mbl", 7, "positive"), {}, "diagonal_positive", 1, 0.999),
        (
            ("mbl", 8, "linear on"),
            {},
            "accuracy",
            scoring(0.999, 0.9975, 0.997, 1, along="model"),
            scoring(0.999, 0.9975, 0.97, 1, along="model"),
        ),
        (("mbl", 8, "59/60, linear"), {"crossing_error": 0.05}, "crossing", 1.9, 2.7),
        (("mbl", 8, "59/60, RBF"), {"crossing_error": 0.05}, "crossing", 1.9, 2.5),
        (
            ("mbl", 9, "S_E"),
            {"entanglement_entropy_error": 0.01},
            "entanglement_entropy",
            growing_by(0.05),
            growing_by(0.3),
        ),
        (
            ("mbl", 9, "S_P"),
            {"participation_entropy_error": 0.01},
            "participation_entropy",
            growing_by(0.05),
            growing_by(0.3),
        ),
        (
            ("mbl", 11, "perceptron"),
            {},
            "accuracy",
            scoring(0.9, 0.988, 0.995, along="size"),
            scoring(0.9, 0.988, 0.77, along="size"),
        ),
        (("mbl", 12, "the variance's"), ON_THE_PEAK, "crossing", 2.05, 2.5),
        (("qmc", 2, "time-shared network"), SHARP, "width", FALLING, DIPPING),
        (("qmc", 2, "the paper's network"), SHARP | {"width": FALLING}, "scatter", FALLING, 1),
        (("qmc", 2, "its shift"), {"drift_error": 0.04}, "drift", 0.05, 0.19),
        (("qmc", 2, "crossing of"), {}, "crossing", 0.038, 0.039),
        (("qmc", 3, "confused region"), {}, "confused", supersolid, 1),
        (("qmc", 3, "three classes, against"), {}, "three_class", supersolid, 0),
        (
            ("qmc", 3, "along the path"),
            {"error": 0.01},
            "probability",
            by_slices(0, 0.1, 0.2, 0.4),
            by_slices(0, 0.4, 0.1, 0.2),
        ),
        (
            ("qmc", 4, "of WindingCNN"),
            {"deviation_error": 0.05},
            "deviation",
            winding_errors(FALLING),
            winding_errors(DIPPING),
        ),
        (
            ("qmc", 4, "of the paper's"),
            {"deviation_error": 0.05},
            "deviation",
            winding_errors(FALLING),
            winding_errors(FALLING + 1),
        ),
        (("mbl", 4, "δJ* at ε"), AT_THE_LIMIT | {"limit_error": 0.1}, "limit", 3.1, 1.35),
        (("mbl", 4, "δJ* at ε"), AT_THE_LIMIT | {"limit": 3}, "limit_error", 0.1, 2),
        (("mbl", 5, "the SVM's boundary"), ON_THE_PEAK, "crossing", 2.05, 1.7),
        (
            ("mbl", 5, "lowest ε"),
            {"crossing_error": 0.02},
            "crossing",
            lambda r: r.energy_density,
            lambda r: np.sin(2.5 * r.energy_density),
        ),
        (
            ("mbl", 12, "against the SVM's"),
            {"svm": 2, "svm_error": 0.05, "crossing_error": 0.05},
            "crossing",
            2.05,
            lambda r: 2 + (r["size"] == 8),
        ),
    ],
)
def test_a_row_says_yes_to_one_made_up_result_and_no_to_another(row, fixed, name, good, bad):
    assert verdict(*row, **fixed | {name: good})
    assert not verdict(*row, **fixed | {name: bad})


@pytest.mark.parametrize("paper", ["mbl", "qmc"])
def test_the_gallery_shows_what_its_files_hold(paper):
    numbers = sorted(int(file.stem[3:5]) for file in (DOCS / "gallery" / paper).glob("*.nc"))
    figures = {number: stored(paper, number) for number in numbers}
    claims = {n: s.claims(result) for n, (s, result) in figures.items() if hasattr(s, "claims")}
    assert comparison_table(claims) in (DOCS / "gallery.md").read_text(encoding="utf-8")


def test_the_variance_peaks_where_half_the_states_are_thermal():
    # The variance of a mixture of two values is largest where they are equally likely.
    rng, disorder = np.random.default_rng(0), np.repeat(np.linspace(0.2, 5, 25), 300)
    entropy = rng.random(len(disorder)) < 1 / (1 + (disorder / 2) ** 4)
    columns = {
        "entanglement_entropy": 0.7 + 2.0 * entropy,
        "disorder": disorder,
        "energy_density": np.ones(len(disorder)),
        "group": np.arange(len(disorder)),
    }
    found = variance_peak(xr.Dataset({name: ("sample", v) for name, v in columns.items()}))
    assert abs(found.peak - 2) < 3 * found.peak_error < 0.3


def test_a_variance_that_only_grows_has_no_peak():
    disorder = np.linspace(0.2, 5, 25)
    assert np.isnan(peak_of(disorder, disorder))
    assert np.isnan(peak_of(disorder, 1 - np.exp(-disorder / 5)))
