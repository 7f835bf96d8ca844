import numpy as np
import pytest
from quspin import basis as bases
from quspin.operators import hamiltonian
from scipy.special import entr

from phaselens import physics
from phaselens.physics import eigenstates, make_dataset


def operator(terms, basis):
    unchecked = {"check_symm": False, "check_herm": False, "check_pcon": False}
    return hamiltonian(terms, [], basis=basis, dtype=np.complex128, **unchecked)


def shift(size):
    return np.roll(np.arange(size), 1)


def random_states(basis):
    states = np.random.default_rng(0).normal(size=(3, basis.Ns, 2)) @ [1, 1j]
    return states / np.linalg.norm(states, axis=1, keepdims=True)


def as_dataset(states, basis, kind="amplitudes"):
    return make_dataset(states, basis=basis, kind=kind, samples="rows")


def free_entropy(matrix, particles, left):
    """The ground state's entropy from its correlation matrix (Peschel)."""
    orbitals = np.linalg.eigh(matrix)[1][left, :particles]
    filling = np.linalg.eigvalsh(orbitals @ orbitals.conj().T).clip(0, 1)
    return (entr(filling) + entr(1 - filling)).sum()


def elements(matrix):
    return [[matrix[i, j], int(i), int(j)] for i, j in zip(*np.nonzero(matrix), strict=True)]


def ring(size, flux=0.0):
    hops = -np.exp(1j * flux) * np.eye(size)[shift(size)]
    return hops + hops.conj().T


@pytest.mark.parametrize(
    ("basis", "left", "sites"),
    [
        (bases.spin_basis_1d(7, Nup=3), range(3), 7),
        (bases.spin_basis_1d(8, Nup=4, kblock=1, pblock=1), range(4), 8),
        (bases.spin_basis_1d(16, Nup=2, kblock=3), range(8), 16),
        (bases.spin_basis_1d(5, S="1", m=0), range(2), None),
        (bases.spin_basis_general(5, S="3/2", k=(shift(5), 2)), range(2), None),
        (bases.boson_basis_1d(7, Nb=4), range(3), None),
        (bases.boson_basis_general(7, Nb=[2, 3], sps=4, k=(shift(7), 1)), range(3), None),
        (bases.spinless_fermion_basis_general(9, Nf=4, k=(shift(9), 1)), range(4), 9),
        (bases.spinful_fermion_basis_1d(5, Nf=(2, 3)), ([0, 1], [0, 1]), None),
        (
            bases.spinful_fermion_basis_general(4, Nf=(2, 2), k=(shift(4), 1)),
            ([0, 1], [0, 1]),
            None,
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_any_lattice_is_cut_where_quspin_cuts_its_left_half(basis, left, sites):
    states = random_states(basis)
    found = as_dataset(states, basis)
    expected = [basis.ent_entropy(state, left, density=False)["Sent_A"] for state in states]
    np.testing.assert_allclose(found.entanglement_entropy, expected, atol=1e-9)
    full = basis.project_from(states.T, sparse=False).T[:, ::-1]
    np.testing.assert_allclose(found.amplitude, full[:, found.basis], atol=1e-12)
    assert found.attrs.get("sites") == sites


@pytest.mark.parametrize(
    "kind", [bases.spinful_fermion_basis_1d, bases.spinful_fermion_basis_general]
)
def test_fermions_that_flip_their_spin_keep_their_signs(kind):
    matrix = np.random.default_rng(0).normal(size=(10, 10))
    matrix += matrix.T
    terms = [["+-|", elements(matrix[:5, :5])], ["|+-", elements(matrix[5:, 5:])]]
    terms += [["+|-", elements(matrix[:5, 5:])], ["-|+", elements(-matrix[:5, 5:])]]
    basis = kind(5, Nf=[(up, 4 - up) for up in range(5)])
    ground = eigenstates(operator(terms, basis), [0.0])
    assert ground.energy.item() == pytest.approx(np.linalg.eigvalsh(matrix)[:4].sum())
    assert ground.entanglement_entropy.item() == pytest.approx(
        free_entropy(matrix, 4, [0, 1, 5, 6])
    )
    assert "spin_glass_order" not in ground


@pytest.mark.parametrize("size", [32, 40, 66])
@pytest.mark.parametrize("symmetric", [False, True])
def test_two_fermions_on_a_long_ring_stay_in_their_sector(size, symmetric):
    matrix = ring(size, flux=0.3 / size)
    blocks = [{"k": (shift(size), k)} for k in (1, -1)] if symmetric else [{}]
    sectors = (bases.spinless_fermion_basis_general(size, Nf=2, **block) for block in blocks)
    found = (eigenstates(operator([["+-", elements(matrix)]], each), [0.0]) for each in sectors)
    ground = min(found, key=lambda state: state.energy.item())
    assert ground.sizes["basis"] <= size * (size - 1) // 2
    assert ground.probability.sum().item() == pytest.approx(1)
    expected = free_entropy(matrix, 2, range(size // 2))
    assert ground.entanglement_entropy.item() == pytest.approx(expected, abs=1e-6)
    assert ground.attrs.get("sites") == (size if size < 64 else None)


def test_two_species_in_a_tensor_basis_share_one_chain():
    matrix, species = ring(5) + np.diag(np.arange(5.0)), bases.spinless_fermion_basis_1d
    basis = bases.tensor_basis(species(5, Nf=2), species(5, Nf=1))
    ground = eigenstates(
        operator([[name, elements(matrix)] for name in ("+-|", "|+-")], basis), [0]
    )
    expected = free_entropy(matrix, 2, [0, 1]) + free_entropy(matrix, 1, [0, 1])
    assert ground.entanglement_entropy.item() == pytest.approx(expected)


@pytest.mark.parametrize(
    "basis",
    [
        bases.tensor_basis(bases.spin_basis_1d(2), bases.spin_basis_1d(2)),
        bases.tensor_basis(bases.boson_basis_1d(3, Nb=2), *[bases.spin_basis_1d(2, zblock=1)] * 2),
        bases.photon_basis(bases.spin_basis_1d, 3, Nph=4),
        bases.photon_basis(bases.spin_basis_1d, 4, Ntot=3, kblock=0),
    ],
    ids=["spins", "three", "photons", "conserved"],
)
def test_separate_systems_are_cut_apart(basis):
    states = random_states(basis)
    found = as_dataset(states, basis)
    left = basis.basis_left
    matrices = (basis.get_proj(np.complex128) @ states.T).T.reshape(3, left.sps**left.N, -1)
    expected = entr(np.linalg.svd(matrices, compute_uv=False) ** 2).sum(axis=1)
    np.testing.assert_allclose(found.entanglement_entropy, expected, atol=1e-9)
    assert "sites" not in found.attrs


def test_probabilities_are_expanded_unless_the_basis_states_interfere():
    basis = bases.spin_basis_1d(6, Nup=3, kblock=1)
    states = random_states(basis)
    found = as_dataset(abs(states) ** 2, basis, "probabilities")
    np.testing.assert_allclose(found.probability, as_dataset(states, basis).probability, atol=1e-12)
    basis = bases.spin_basis_1d(8, Nup=4, kblock=1, pblock=1)
    with pytest.raises(ValueError, match="Pass amplitudes"):
        as_dataset(abs(random_states(basis)) ** 2, basis, "probabilities")


def test_an_ensemble_of_hubbard_chains_is_stored_and_cut_again(tmp_path):
    def hubbard(size, disorder, rng):
        hops = elements(ring(size) + np.diag(rng.uniform(-disorder, disorder, size)))
        terms = [["+-|", hops], ["|+-", hops], ["n|n", [[2.0, i, i] for i in range(size)]]]
        return operator(terms, bases.spinful_fermion_basis_1d(size, Nf=(2, 1)))

    plan = physics.SpinEnsemble(hubbard, size=4, scan=[1.0], realizations=2, amplitudes=True)
    physics.save_dataset(physics.simulate(plan, tmp_path / "store", workers=1), tmp_path / "a.nc")
    found = physics.open_dataset(tmp_path / "a.nc")
    again = physics.entanglement_entropy(found.amplitude)
    np.testing.assert_allclose(again, found.entanglement_entropy, atol=1e-12)
    with pytest.raises(ValueError, match="two-level"):
        physics.spin_glass_order(found.probability)
