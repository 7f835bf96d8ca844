import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phaselens.physics import Lattice
from phaselens.physics.lattice import NAMED
from phaselens.physics.lattice.clusters import faces, three_colourings, two_colouring
from phaselens.physics.lattice.momenta import Displacements, Momenta

# The number of first and second neighbours, the point group's order, and the smallest face.
KNOWN = {
    "chain": (2, 2, 2, None),
    "square": (4, 4, 8, 4),
    "cubic": (6, 12, 48, 4),
    "triangular": (6, 6, 12, 3),
    "triangular-120": (6, 6, 12, 3),
    "honeycomb": (3, 6, 12, 6),
    "kagome": (4, 4, 12, 3),
}


def as_set(bonds):
    return set(map(frozenset, bonds.tolist()))


def pairs_at(positions, shell):
    """By brute force, with no regard for cells."""
    distance = np.linalg.norm(positions[:, None] - positions, axis=-1).round(6)
    return as_set(np.argwhere(distance == np.unique(distance)[shell]))


@pytest.mark.parametrize("name", NAMED)
def test_named_lattices_have_their_textbook_numbers(name):
    lattice, (first, second, order, face) = Lattice.named(name, 6), KNOWN[name]
    assert set(np.bincount(lattice.bonds().ravel())) == {first}
    assert set(np.bincount(lattice.bonds(2).ravel())) == {second}
    assert len(lattice.symmetries) == order
    assert {len(loop) for loop in faces(lattice)} == ({face} if face else set())
    for order in [*lattice.symmetries, lattice.translation([2] * lattice.dimensions)]:
        assert as_set(order[lattice.bonds()]) == as_set(lattice.bonds())


@pytest.mark.parametrize("name", NAMED)
@pytest.mark.parametrize("shell", [1, 2])
def test_open_bonds_are_the_pairs_at_that_distance(name, shell):
    lattice = Lattice.named(name, 4, periodic=False)
    assert as_set(lattice.bonds(shell)) == pairs_at(lattice.positions, shell)


def test_each_direction_has_its_own_boundary():
    cylinder = Lattice.named("square", (6, 4), periodic=(True, False))
    assert cylinder.shape == (4, 6)
    assert len(cylinder.bonds()) == 4 * 6 + 3 * 6
    assert {0, 5} in as_set(cylinder.bonds())
    assert {0, 18} not in as_set(cylinder.bonds())


@pytest.mark.parametrize("name", NAMED)
def test_only_lattices_without_triangles_have_two_colours(name):
    lattice = Lattice.named(name, 6)
    first, second = lattice.bonds().T
    if KNOWN[name][3] == 3:
        assert two_colouring(lattice) is None
        assert all(np.all(c[first] != c[second]) for c in three_colourings(lattice))
        assert three_colourings(lattice)
    else:
        assert np.all(two_colouring(lattice)[first] == -two_colouring(lattice)[second])


@given(
    name=st.sampled_from(list(NAMED)),
    scale=st.floats(1e-6, 1e3),
    angle=st.floats(0, 6.28),
    seed=st.integers(0, 1000),
)
def test_positions_in_any_order_unit_and_direction_give_the_same_bonds(name, scale, angle, seed):
    rng = np.random.default_rng(seed)
    ideal = rng.permutation(Lattice.named(name, 4, periodic=False).positions)
    moved = ideal + rng.normal(0, 0.004, ideal.shape)
    if ideal.shape[1] == 2:
        moved = moved @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    lattice = Lattice.from_positions(scale * moved + 7)
    assert lattice.is_crystal
    assert as_set(lattice.bonds()) == pairs_at(ideal, 1)
    assert Lattice.from_json(lattice.to_json()) == lattice


def test_a_ring_of_atoms_has_neighbours_and_two_colours():
    angles = np.arange(12) * np.pi / 6
    ring = Lattice.from_positions(np.column_stack([np.cos(angles), np.sin(angles)]))
    assert as_set(ring.bonds()) == {frozenset((k, (k + 1) % 12)) for k in range(12)}
    assert abs(two_colouring(ring) @ (-1) ** np.arange(12)) == 12


@pytest.mark.parametrize("name", ["chain", "square", "triangular", "honeycomb", "kagome"])
@pytest.mark.parametrize("periodic", [True, False])
def test_transforms_equal_the_plain_sums(name, periodic):
    lattice = Lattice.named(name, (5, 4)[: len(NAMED[name].vectors)], periodic)
    field = np.random.default_rng(0).normal(size=(3, lattice.sites, 2))
    momenta, displacements = Momenta(lattice), Displacements(lattice)
    waves = np.exp(-1j * momenta.vectors @ lattice.positions.T) / lattice.sites
    expected = (np.abs(waves @ field) ** 2).sum(axis=-1)
    np.testing.assert_allclose(momenta.structure_factors(field), expected, atol=1e-6)
    found = displacements.correlations(field)
    for index in range(len(displacements.ends)):
        first, second = lattice.placements([displacements.cluster(index)]).T
        expected = np.vecdot(field[:, first], field[:, second]).mean(axis=1)
        np.testing.assert_allclose(found[:, index], expected, atol=1e-6)


@pytest.mark.parametrize("name", ["square", "triangular", "honeycomb"])
def test_the_members_of_a_star_are_equally_long(name):
    for table in (Momenta(Lattice.named(name, 6)), Displacements(Lattice.named(name, 6, False))):
        lengths = np.linalg.norm(table.vectors, axis=1)
        np.testing.assert_allclose(lengths, lengths[table.leaders][table.star])
        assert np.bincount(table.star).max() >= 4


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Lattice.named("hexagon", 4), "one of chain"),
        (lambda: Lattice.named("square", (4, 4, 4)), "extent needs"),
        (lambda: Lattice.from_positions([[0, 0], [1, 0], [0, 0]]), "shares its position"),
        (lambda: Lattice.from_positions(np.ones((2, 9))), "row for each"),
        (lambda: Lattice([[1, 0], [2, 0]], [[0, 0]], 4), "independent"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
