"""Site types, their observables and terms, and the perturbations of each kind of input."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from phaselens.physics import Lattice, make_dataset, observables, open_dataset, save_dataset
from phaselens.physics.inputs import input_kind

RNG = np.random.default_rng(0)
Y, X = np.indices((6, 6))
SPINS = RNG.choice([-1, 1], (20, 6, 6))
ANGLES = RNG.uniform(0, 2 * np.pi, (20, 6, 6))
COLOURS = RNG.integers(3, size=(20, 6, 6))
LINKS = RNG.choice([-1, 1], (20, 6, 6, 2))


def at(s, dx, dy):
    return np.roll(s, (-dy, -dx), (1, 2))


def measured(sample, others=SPINS, **options):
    """The observables of one sample, beside others that show the site type."""
    found = observables(make_dataset(np.concatenate([[sample], others]), **options))
    return {name: values.item(0) for name, values in found.items()}


def term(dataset, name, **options):
    dictionary = input_kind(dataset).dictionary(**options)
    return dictionary.measure(dataset.configuration.values, [dictionary.column(name)])[:, 0]


def test_perfect_patterns_have_their_order():
    neel, stripes = measured((-1) ** (X + Y)), measured((-1) ** X)
    assert (neel["staggered_magnetization_squared"], neel["neighbour_correlation"]) == (1, -1)
    assert (neel["stripe_order"], neel["largest_cluster"]) == (0, pytest.approx(1 / 36))
    assert (stripes["stripe_order"], stripes["bond_nematic_order"]) == (1, 1)
    assert (stripes["second_neighbour_correlation"], stripes["largest_cluster"]) == (
        -1,
        pytest.approx(1 / 6),
    )
    up_up_down = measured(np.where((X - Y) % 3, 1, -1), lattice="triangular")
    assert up_up_down["three_sublattice_order"] == pytest.approx(4 / 9)
    assert up_up_down["neighbour_correlation"] == pytest.approx(-1 / 3)
    honeycomb = measured(np.tile([1, -1], (6, 6, 1)), LINKS, lattice="honeycomb")
    assert (honeycomb["staggered_magnetization_squared"], honeycomb["magnetization"]) == (1, 0)
    assert (honeycomb["neighbour_correlation"], honeycomb["plaquette"]) == (-1, -1)


def test_an_open_boundary_leaves_out_the_seam():
    halves = np.where(X < 3, 1, -1)
    assert measured(halves)["neighbour_correlation"] == pytest.approx(1 - 2 * 12 / 72)
    assert measured(halves, periodic=False)["neighbour_correlation"] == pytest.approx(
        1 - 2 * 6 / 60
    )
    opened = make_dataset(SPINS, periodic=False)
    np.testing.assert_allclose(
        term(opened, "correlation_along(4, 0)"),
        (SPINS[:, :, :2] * SPINS[:, :, 4:]).mean((1, 2)),
        atol=1e-6,
    )
    np.testing.assert_allclose(
        term(opened, "oriented_product s(0, 0) s(1, 0) s(0, 1)"),
        (SPINS[:, :-1, :-1] * SPINS[:, :-1, 1:] * SPINS[:, 1:, :-1]).mean((1, 2)),
        atol=1e-6,
    )


def test_potts_order_and_equal_neighbours():
    found = observables(make_dataset(COLOURS, site_type="potts"))
    shares = np.array([(c == COLOURS).mean((1, 2)) for c in range(3)])
    np.testing.assert_allclose(found.potts_order, (3 * (shares**2).sum(0) - 1) / 2, atol=1e-6)
    equal = np.mean([at(COLOURS, 1, 0) == COLOURS, at(COLOURS, 0, 1) == COLOURS], (0, 2, 3))
    np.testing.assert_allclose(found.equal_neighbours, equal, atol=1e-6)


def test_a_part_of_a_dataset_keeps_the_wholes_values():
    two_colours = make_dataset(np.concatenate([[X % 2], COLOURS]), site_type="potts").isel(
        sample=[0]
    )
    assert observables(two_colours).potts_order.item() == pytest.approx(1 / 4)
    all_down = make_dataset(np.concatenate([[0 * X], SPINS > 0])).isel(sample=[0])
    assert observables(all_down).magnetization.item() == -1


def test_a_vortex_and_the_helicity_modulus():
    vortex = np.arctan2(Y - 2.5, X - 2.5) % (2 * np.pi)
    assert measured(vortex, ANGLES, periodic=False)["vortex_density"] == pytest.approx(1 / 25)
    found = observables(make_dataset(ANGLES, parameters={"T": np.full(20, 0.7)}))

    def energy(twist, step):
        return -np.cos(at(ANGLES, *step) - ANGLES + twist).sum((1, 2))

    expected = 0
    for step in ((1, 0), (0, 1)):
        low, middle, high = (energy(twist, step) for twist in (-1e-3, 0, 1e-3))
        expected += ((low - 2 * middle + high) / 1e-6 - ((high - low) / 2e-3) ** 2 / 0.7) / 72
    np.testing.assert_allclose(found.helicity_modulus, expected, atol=1e-4)


@pytest.mark.parametrize("swapped", [False, True])
def test_wilson_loops_count_the_flux_inside(swapped):
    links = np.stack([SPINS * at(SPINS, 1, 0), SPINS * at(SPINS, 0, 1)], -1)
    links[:, 2, 2, 0] *= -1  # flux in the two squares beside this link
    found = observables(make_dataset(links[..., :: -1 if swapped else 1], site_type="link"))
    np.testing.assert_allclose(found.plaquette, 1 - 2 * 2 / 36)
    np.testing.assert_allclose(found["wilson_loop(3, 3)"], 1 - 2 * 6 / 36)


def test_products_and_stars_equal_plain_sums():
    data, s = make_dataset(SPINS), SPINS
    corners = [at(s, a, 0) * at(s, 0, b) for a in (1, -1) for b in (1, -1)]
    np.testing.assert_allclose(
        term(data, "product s(0, 0) s(1, 0) s(0, 1)"), (s * corners).mean((0, 2, 3)), atol=1e-6
    )
    power = np.abs(np.fft.fft2(s, norm="forward")) ** 2
    np.testing.assert_allclose(
        term(data, "structure_factor(2π/3, 0)"), (power[:, 0, 2] + power[:, 2, 0]) / 2, atol=1e-6
    )
    np.testing.assert_allclose(
        term(data, "oriented_product s(0, 0) s(1, 0) s(2, 0) s(3, 0) s(0, 1)", order=5, reach=4),
        (s * at(s, 1, 0) * at(s, 2, 0) * at(s, 3, 0) * at(s, 0, 1)).mean((1, 2)),
        atol=1e-6,
    )
    np.testing.assert_allclose(
        term(make_dataset(ANGLES), "oriented_product [s(0, 0)·s(1, 0)] [s(0, 1)·s(1, 1)]"),
        (np.cos(ANGLES - at(ANGLES, 1, 0)) * np.cos(at(ANGLES, 0, 1) - at(ANGLES, 1, 1))).mean(
            (1, 2)
        ),
        atol=1e-6,
    )


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (SPINS > 0, "ising"),
        (SPINS / 2, "ising"),
        (ANGLES, "angle"),
        (np.degrees(ANGLES) - 180, "angle"),
        (COLOURS * 2 * np.pi / 3, "angle"),
        (np.eye(3, dtype=int)[COLOURS], "potts"),
        (np.moveaxis(np.eye(3)[COLOURS], -1, 1), "potts"),
        (np.exp(1j * ANGLES), "vector"),
        (COLOURS - 1, "field"),
        (np.cos(ANGLES), "field"),
        (np.where(ANGLES > 0.01, np.cos(ANGLES), 3.1 * SPINS), "field"),
    ],
)
def test_values_that_fit_one_type_need_no_question(values, expected):
    dataset = make_dataset(values)
    assert dataset.site_type == expected
    assert input_kind(dataset).lattice == Lattice.named("square", 6)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (COLOURS, {}, "potts or occupation with --site-type"),
        (LINKS, {}, "--lattice honeycomb, --site-type link"),
        (COLOURS, {"site_type": "ising"}, "two values.*0, 1, 2"),
        (COLOURS, {"site_type": "angle"}, "radians"),
        (ANGLES, {"site_type": "potts"}, "colours"),
        (-ANGLES, {"site_type": "occupation"}, "not negative"),
        (ANGLES, {"site_type": "vector"}, "components"),
        (SPINS, {"site_type": "link"}, r"\(y, x, 2\)"),
        (SPINS, {"lattice": "honeycomb"}, r"\(y, x, 2\)"),
        (LINKS, {"lattice": "kagome"}, r"\(y, x, 3\)"),
        (SPINS, {"lattice": "hexagon"}, "one of chain"),
        (SPINS, {"lattice": "9x4"}, r"\(9, 4\), not \(6, 6\)"),
        (SPINS, {"site_type": "spin"}, "one of ising"),
    ],
)
def test_a_question_or_a_misfit_says_what_was_expected(values, options, message):
    with pytest.raises(ValueError, match=message):
        make_dataset(values, **options)


@pytest.mark.parametrize(
    "lattice",
    [
        Lattice.named("honeycomb", 6, (True, False)),
        Lattice.from_positions(RNG.permutation(Lattice.named("honeycomb", 6).positions)),
        Lattice([[1, 0], [0, 2]], [[0, 0], [0, 0.8]], 6),
    ],
)
def test_the_lattice_survives_a_file(lattice, tmp_path):
    save_dataset(make_dataset(LINKS.reshape(20, -1), lattice=lattice), tmp_path / "a.nc")
    assert input_kind(open_dataset(tmp_path / "a.nc")).lattice == lattice


def test_snapshots_as_version_0_2_stored_them():
    stored = xr.Dataset(
        {"configuration": (("sample", "y", "x"), SPINS)}, attrs={"boundary": "open"}
    )
    kind = input_kind(stored)
    assert (kind.lattice, kind.site_type.name) == (Lattice.named("square", 6, False), "ising")


def changed(dataset, samples, seed):
    kind, rng = input_kind(dataset), np.random.default_rng(seed)
    for perturb in kind.perturbations.values():
        np.testing.assert_allclose(
            perturb(samples, samples[::-1], np.zeros(len(samples)), rng), samples, atol=1e-4
        )
        yield perturb(samples, samples[::-1], rng.random(len(samples)), rng)
    yield from (draw(samples, rng) for draw in kind.unrelated.values())


@given(seed=st.integers(0, 1000))
def test_perturbed_snapshots_stay_valid(seed):
    half_filled = RNG.permuted(np.tile([0, 1], (20, 18)), axis=1).reshape(20, 6, 6)
    for new in changed(make_dataset(half_filled, kind="snapshots"), half_filled, seed):
        assert set(new.ravel()) == {0, 1}
        assert np.all(new.sum((1, 2)) == 18)
        assert np.any(new != half_filled)
    one_hot = np.eye(3, dtype=int)[COLOURS]
    assert all(np.all(new.sum(-1) == 1) for new in changed(make_dataset(one_hot), one_hot, seed))
    vectors = 3 * np.stack([np.cos(ANGLES), np.sin(ANGLES)], -1)
    for new in changed(make_dataset(vectors), vectors, seed):
        np.testing.assert_allclose(np.linalg.norm(new, axis=-1), 3, rtol=1e-5)


@given(seed=st.integers(0, 1000))
def test_perturbed_states_stay_normalised_and_in_their_sector(seed):
    p = np.random.default_rng(seed).random((20, 64)) * (np.bitwise_count(np.arange(64)) % 2)
    p = (p + p[:, ::-1]) / (2 * p.sum(axis=1, keepdims=True))
    for new in changed(make_dataset(p, kind="probabilities"), p, seed):
        np.testing.assert_allclose(new.sum(axis=1), 1)
        np.testing.assert_allclose(new, new[:, ::-1])
        assert np.array_equal(new > 0, p > 0)
        assert not np.allclose(new, p)


@given(seed=st.integers(0, 1000))
def test_perturbed_world_lines_conserve_their_bosons(seed):
    lines = np.random.default_rng(seed).permuted(np.tile([0, 1, 2, 1], (20, 8, 4)), axis=2)
    dataset = make_dataset(lines.reshape(20, 8, 4, 4), np.arange(20) % 2, kind="world-lines")
    for new in changed(dataset, dataset.frames.values, seed):
        slices = new.cumsum(axis=1)
        assert np.all(slices.sum((2, 3)) == 16)
        assert (slices.min(), slices.max()) == (0, 2)
        assert np.array_equal(slices[:, -1], slices[:, 0])
        assert np.any(new != dataset.frames.values)
