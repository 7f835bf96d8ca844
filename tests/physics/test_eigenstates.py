import json
import shutil
from functools import reduce
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from quspin.basis import spin_basis_1d
from quspin.operators import hamiltonian
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from phaselens import physics
from phaselens.physics import eigenstates, heisenberg_chain, ising_chain
from phaselens.physics.solvers import solve

DENSITIES = np.array([0, 0.01, 19 / 60, 59 / 60, 1.7, 2])
UNCHECKED = {"check_symm": False, "check_herm": False, "check_pcon": False}


def quspin_ising(couplings, parity):
    size = len(couplings) + 1
    pairs = [[-j, i, i + 1] for i, j in enumerate(couplings)]
    pairs += [[0.3, i, i + 2] for i in range(size - 2)]
    terms = [["zz", pairs], ["x", [[0.6, i] for i in range(size)]]]
    basis = spin_basis_1d(size, zblock=parity)
    return hamiltonian(terms, [], basis=basis, dtype=np.float64, **UNCHECKED)


def nearest_by_dense(matrix, densities, count=1):
    energies, vectors = np.linalg.eigh(matrix)
    targets = energies[0] + np.asarray(densities) * np.ptp(energies) / 2
    chosen = np.sort(np.argsort(abs(energies - targets[:, None]))[:, :count]).ravel()
    return energies[chosen], vectors.T[chosen]


@pytest.mark.parametrize("parity", [1, -1])
@pytest.mark.parametrize("disorder", [0, 0.15, 2, 6, 12])
def test_ising_states_match_quspin(disorder, parity):
    couplings = 1 + np.random.default_rng(5).uniform(-disorder, disorder, 10)
    peer = quspin_ising(couplings, parity)
    energies, vectors = nearest_by_dense(peer.toarray(), DENSITIES, 2)
    found = eigenstates(ising_chain(couplings, parity=parity), DENSITIES, count=2)
    np.testing.assert_allclose(found.energy, energies, atol=1e-9)
    expected = abs(peer.basis.project_from(vectors.T, sparse=False).T[:, ::-1]) ** 2
    np.testing.assert_allclose(found.probability, expected, atol=1e-6)
    assert found.residual.max() <= 1e-9


@given(
    size=st.integers(2, 11),
    disorder=st.floats(0.01, 12),
    density=st.floats(0, 2),
    seed=st.integers(0, 10**6),
)
def test_the_nearest_state_is_returned(size, disorder, density, seed):
    chain = ising_chain(1 + np.random.default_rng(seed).uniform(-disorder, disorder, size - 1))
    levels = np.linalg.eigvalsh(chain.matrix.toarray())
    target = levels[0] + density * np.ptp(levels) / 2
    found = eigenstates(chain, [density])
    assert abs(found.energy.item() - target) == pytest.approx(abs(levels - target).min(), abs=1e-9)
    assert found.probability.sum().item() == pytest.approx(1)


def test_amplitudes_solve_the_pauli_hamiltonian_with_site_0_highest():
    def on_sites(matrix, *sites):
        return reduce(np.kron, [matrix if n in sites else np.eye(2) for n in range(5)])

    couplings, z, x = [0.3, -2.0, 1.1, 4.0], np.diag([-1, 1]), 1 - np.eye(2)
    full = sum(-j * on_sites(z, i, i + 1) for i, j in enumerate(couplings))
    full += sum(0.3 * on_sites(z, i, i + 2) for i in range(3))
    full += sum(0.6 * on_sites(x, i) for i in range(5))
    found = eigenstates(ising_chain(couplings, parity=-1), [0.7], amplitudes=True)
    state = found.amplitude.values[0]
    np.testing.assert_allclose(full @ state, found.energy.item() * state, atol=1e-10)
    np.testing.assert_allclose(state[::-1], -state, atol=1e-12)


@pytest.mark.parametrize("parity", [1, -1])
def test_weak_field_ground_state_is_a_cat(parity):
    ground = eigenstates(ising_chain(np.ones(7), j2=0.0, field=1e-3, parity=parity), [0.0])
    assert ground.ipr.item() == pytest.approx(0.5, abs=1e-4)
    assert ground.entanglement_entropy.item() == pytest.approx(np.log(2), abs=1e-4)
    assert ground.spin_glass_order.item() == pytest.approx(8, abs=1e-3)


def test_heisenberg_states_and_entanglement_match_quspin():
    fields = np.random.default_rng(0).uniform(-3, 3, 12)
    bonds = [[1.0, i, (i + 1) % 12] for i in range(12)]
    terms = [[kind, bonds] for kind in ("xx", "yy", "zz")]
    terms.append(["z", [[h, i] for i, h in enumerate(fields)]])
    basis = spin_basis_1d(12, Nup=6, pauli=False)
    peer = hamiltonian(terms, [], basis=basis, dtype=np.float64, **UNCHECKED)
    energies, vectors = nearest_by_dense(peer.toarray(), [1.0])
    found = eigenstates(heisenberg_chain(fields), [1.0])
    np.testing.assert_allclose(found.energy, energies, atol=1e-9)
    np.testing.assert_allclose(found.probability.sel(basis=basis.states), vectors**2, atol=1e-7)
    entropy = basis.ent_entropy(vectors[0], density=False)["Sent_A"]
    assert found.entanglement_entropy.item() == pytest.approx(entropy, abs=1e-6)


@pytest.mark.parametrize(("disorder", "expected"), [(1, 0.531), (12, 0.386)])
def test_heisenberg_level_statistics(disorder, expected):
    rng = np.random.default_rng(0)
    chains = (heisenberg_chain(rng.uniform(-disorder, disorder, 12)) for _ in range(40))
    middle = np.array([np.linalg.eigvalsh(chain.matrix.toarray())[360:560] for chain in chains])
    ratios = physics.level_spacing_ratio(middle).mean(axis=1)
    assert abs(ratios.mean() - expected) < 4 * ratios.std() / np.sqrt(len(ratios))


@pytest.mark.parametrize("wrap", [lambda m: m, lambda m: m.toarray(), aslinearoperator])
@pytest.mark.parametrize("imaginary", [0, 1j])
def test_a_users_own_matrix(wrap, imaginary):
    real, other = (scipy.sparse.random_array((400, 400), density=0.03, rng=n) for n in (0, 1))
    matrix = real + imaginary * other
    matrix = matrix + matrix.conj().T
    energies, vectors = nearest_by_dense(matrix.toarray(), [0, 0.8, 2], 3)
    found = eigenstates(wrap(matrix), [0, 0.8, 2], count=3)
    np.testing.assert_allclose(found.energy, energies, atol=1e-9)
    np.testing.assert_allclose(found.probability, abs(vectors) ** 2, atol=1e-6)


def test_a_quspin_operator_is_expanded_and_put_in_our_order():
    pinned = [["z", [[-1.0, 0], [1.1, 1], [1.3, 2], [1.7, 3]]]]
    product = eigenstates(hamiltonian(pinned, [], N=4, dtype=np.float64, **UNCHECKED), [0.0])
    assert product.probability.sel(basis=0b1000).item() == pytest.approx(1)
    couplings = np.linspace(-1, 3, 7)
    ours, theirs = (eigenstates(f(couplings, parity=1), [0.4]) for f in (ising_chain, quspin_ising))
    np.testing.assert_allclose(theirs.probability, ours.probability, atol=1e-9)


@pytest.mark.parametrize("disorder", [0.01, 2, 20])
def test_lanczos_needs_no_second_route(monkeypatch, disorder):
    chain = ising_chain(1 + np.random.default_rng(3).uniform(-disorder, disorder, 9))
    monkeypatch.setattr(solve, "_routes", lambda *_: [0])
    energies, _ = nearest_by_dense(chain.matrix.toarray(), DENSITIES, 11)
    np.testing.assert_allclose(eigenstates(chain, DENSITIES, count=11).energy, energies, atol=1e-9)


def test_a_matrix_with_three_levels_exhausts_the_krylov_space(monkeypatch):
    monkeypatch.setattr(solve, "_routes", lambda *_: [0])
    with pytest.warns(physics.DegeneracyWarning):
        found = eigenstates(scipy.sparse.diags_array(np.repeat([-1.0, 0, 1], 100)), [0, 1, 2])
    np.testing.assert_allclose(found.energy, [-1, 0, 1], atol=1e-12)
    assert found.degenerate.all()


def test_degenerate_levels_are_counted_and_reported():
    levels = np.repeat(np.linspace(0, 1, 201), 2)
    with pytest.warns(physics.DegeneracyWarning):
        found = eigenstates(scipy.sparse.diags_array(levels), [1.0], count=2, amplitudes=True)
    np.testing.assert_allclose(found.energy, 0.5, atol=1e-10)
    np.testing.assert_allclose(
        found.amplitude.values @ found.amplitude.values.T, np.eye(2), atol=1e-8
    )


def test_a_stored_ensemble_is_computed_again_and_extended(tmp_path):
    stored = shutil.copytree(Path(__file__).parents[1] / "data/version-1/spins", tmp_path / "copy")
    old = physics.open_dataset(stored)
    settings = json.loads((stored / "phaselens_progress/manifest.json").read_text())["settings"]
    plan = physics.SpinEnsemble(
        "ising",
        disorder={name: limits for name, *limits in settings["disorder"]},
        realizations=old.sizes["sample"],
        **{name: settings[name] for name in ("size", "scan", "energy_densities", "seed")},
    )
    longer, fresh = (physics.simulate(plan, store, workers=1) for store in (stored, None))
    assert longer.sizes["sample"] > old.sizes["sample"]
    xr.testing.assert_allclose(longer, fresh[list(old.data_vars)], atol=1e-10)


def test_a_bad_state_is_recomputed(monkeypatch):
    honest = solve.lanczos_levels

    def sloppy(*arguments):
        levels = honest(*arguments)
        return levels._replace(vectors=[vectors + 1e-6 for vectors in levels.vectors])

    chain = ising_chain(np.linspace(0.3, 2, 9))
    expected = eigenstates(chain, [0.9])
    monkeypatch.setattr(solve, "lanczos_levels", sloppy)
    np.testing.assert_allclose(
        eigenstates(chain, [0.9]).probability, expected.probability, atol=1e-9
    )


def test_an_operator_that_cannot_reach_the_residual_raises():
    matrix = np.random.default_rng(0).normal(size=(40, 40))
    matrix = matrix + matrix.T + 1e9 * np.eye(40)
    with pytest.raises(physics.ConvergenceError, match="residual"):
        eigenstates(LinearOperator((40, 40), matrix.dot), [1.0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ising_chain([1.0, np.nan]), "finite"),
        (lambda: ising_chain(np.ones(40)), "2 to 22"),
        (lambda: ising_chain([1.0], parity=0), "parity"),
        (lambda: eigenstates(ising_chain([1.0]), [2.5]), "from 0"),
        (lambda: eigenstates(np.triu(np.ones((4, 4))), [1.0]), "not Hermitian"),
        (lambda: eigenstates(np.ones((3, 4)), [1.0]), "square"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
