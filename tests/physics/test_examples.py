from itertools import product

import numpy as np
import pytest
from scipy.special import i0, i1
from scipy.stats import chisquare

from phaselens.physics.autocorrelation import standard_error
from phaselens.physics.examples.example import example
from phaselens.physics.examples.sampler import sample_chain


def bonds(values, *steps):
    """Each site's value beside that of the site so many steps (y, x) away."""
    return [(values, np.roll(values, step, (1, 2))) for step in steps]


def products(spins, *steps):
    return sum((a * b).sum(axis=(1, 2)) for a, b in bonds(spins.astype(float), *steps))


def plaquettes(links):
    along_x, along_y = np.moveaxis(links.astype(int), -1, 0)
    return along_x * along_y * np.roll(along_x, -1, 1) * np.roll(along_y, -1, 2)


SQUARE, DIAGONAL = ((0, 1), (1, 0)), ((1, 1), (1, -1))
ENERGIES = {
    "ising": (3, {"field": 0.3}, lambda s: -products(s, *SQUARE) - 0.3 * s.sum(axis=(1, 2))),
    "triangular": (3, {}, lambda s: products(s, *SQUARE, (1, -1)) - 3 * s.sum(axis=(1, 2))),
    "j1j2": (4, {"j2": 0.8}, lambda s: 0.8 * products(s, *DIAGONAL) - products(s, *SQUARE)),
    "potts": (3, {}, lambda s: -sum((a == b).sum(axis=(1, 2)) for a, b in bonds(s, *SQUARE))),
}


@pytest.mark.parametrize("name", ENERGIES)
def test_the_energies_are_distributed_as_in_exact_enumeration(name):
    size, parameters, energy = ENERGIES[name]
    values = (0, 1, 2) if name == "potts" else (-1, 1)
    every = np.array(list(product(values, repeat=size**2))).reshape(-1, size, size)
    levels, count = np.unique(energy(every).round(6), return_counts=True)
    data = example(
        name, size=size, temperatures=2.2, samples=4000, thinning=6, labelled=False, **parameters
    )
    found = energy(data.configuration.values).round(6)
    expected = count * np.exp(-levels / 2.2)
    expected *= len(found) / expected.sum()
    seen, common = (found == levels[:, None]).sum(axis=1), expected > 10
    common[expected.argmax()] = False  # it stands with the rare levels, so that no bin is empty
    merged = [np.append(each[common], each[~common].sum()) for each in (seen, expected)]
    assert chisquare(*merged).pvalue > 1e-3


def test_angles_on_an_open_chain_have_the_exact_bond_energy():
    angles = 2 * np.pi * np.arange(4096) / 4096
    pairs = np.column_stack([np.arange(9), np.arange(1, 10)])
    model = pairs, np.full(9, 1.5), -np.cos(angles), 0 * angles
    spins = sample_chain(np.zeros(10), *model, 4000, 2, np.random.default_rng(0))
    found = np.cos(np.diff(angles[spins])).mean(axis=1)
    assert found.mean() == pytest.approx(i1(1.5) / i0(1.5), abs=4 * standard_error(found))


def test_the_gauge_theory_has_the_exact_plaquette_and_no_ordered_link():
    links = example("gauge", size=3, temperatures=1.0, samples=8000).configuration.values
    found, t = plaquettes(links).mean(axis=(1, 2)), np.tanh(1)
    assert found.mean() == pytest.approx((t + t**8) / (1 + t**9), abs=4 * standard_error(found))
    loops = links[:, 0, :, 0].prod(axis=1), links[:, :, 0, 1].prod(axis=1)
    assert np.abs([*links.mean(axis=0).ravel(), *np.mean(loops, axis=1)]).max() < 0.05


def test_the_honeycomb_antiferromagnet_agrees_with_mcising():
    mcising = pytest.importorskip("mcising")
    # Its torus has another shape, so the size must be well above the correlation length.
    lattice = mcising.LatticeConfig(mcising.LatticeType.HONEYCOMB, size=16, j1=-1.0)
    plan = mcising.SimulationConfig(lattice, temperatures=(2.0,), n_sweeps=15_000)
    theirs = mcising.Simulation(plan).run(show_progress=False).configurations[2.0]
    ours = example("honeycomb", size=16, temperatures=2, samples=1000).configuration.values
    orders = [np.abs(np.diff(spins.mean(axis=(1, 2)))).ravel() / 2 for spins in (ours, theirs)]
    error = np.hypot(*map(standard_error, orders))
    assert error < 0.01
    assert orders[0].mean() == pytest.approx(orders[1].mean(), abs=4 * error)


def test_the_windows_start_either_side_of_the_transition():
    data = example("j1j2", size=6, samples=4)
    # The transition is near 2.08. At L = 18 the peak lies a little above it.
    assert data.critical_temperature == pytest.approx(2.08, rel=0.05)
    ratio = data["T"] / data.critical_temperature
    assert float(ratio[data.phase == "ordered"].max()) == pytest.approx(0.85, abs=1e-3)
    assert float(ratio[data.phase == "disordered"].min()) == pytest.approx(1.15, abs=1e-3)
    assert (data.phase == "").any()


def test_a_chain_depends_only_on_the_seed_and_its_own_point():
    grid = example("ising", size=4, temperatures=[2, 3], field=[0, 0.5], samples=8)
    alone = example("ising", size=4, temperatures=3, field=0.5, samples=8)
    np.testing.assert_array_equal(grid.configuration[-8:], alone.configuration)
    assert len(set(grid.group.values)) == 16


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("heisenberg", {}, "must be one of ising"),
        ("triangular", {"size": 8}, "Try size=9"),
        ("xy", {"q": 3}, "no parameter 'q'"),
        ("ising", {"temperatures": [1, 0]}, "greater than 0"),
        ("ising", {"size": 10**6}, "of memory"),
    ],
)
def test_mistakes_are_named(name, options, message):
    with pytest.raises((ValueError, MemoryError), match=message):
        example(name, **options)
