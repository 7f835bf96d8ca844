import numpy as np
import pytest
from toy_quantum import ising_ground_states

from phaselens.interpret import explain
from phaselens.interpret.transitions.diagram import phase_diagram
from phaselens.physics import make_dataset
from phaselens.physics.examples.example import example


def unlabelled(name, **options):
    return example(name, samples=60, chains=2, thinning=1, labelled=False, **options)


@pytest.fixture(scope="module")
def j1j2():
    return unlabelled(
        "j1j2", temperatures=np.linspace(0.5, 3.5, 7), j2=[0, 0.15, 0.3, 0.7, 0.85, 1]
    )


def assert_j1j2(found):
    points, temperature, j2 = found.points, found.points["T"], found.points["j2"]
    assert set(found.phases) == {"ferromagnet", "stripes", "paramagnet"}
    for name, where in {
        "ferromagnet": (temperature < 1.2) & (j2 < 0.2),
        "stripes": (temperature < 1.2) & (j2 > 0.8),
        "paramagnet": temperature > 2.8,
    }.items():
        assert (points.phase[where] == name).mean() > 0.9


def test_j1j2_has_three_phases_with_their_order_parameters(j1j2):
    found = phase_diagram(j1j2)
    assert_j1j2(found)
    assert found.phases["stripes"].order_parameters == ("stripe_order",)
    assert found.phases["ferromagnet"].formula.startswith("m² > ")
    assert "candidates" in repr(found)


def test_the_points_need_not_lie_on_a_grid(j1j2):
    shifts = np.random.default_rng(0).uniform(-0.05, 0.05, (2, j1j2.sizes["sample"]))
    assert_j1j2(phase_diagram(j1j2.assign_coords(T=j1j2["T"] + shifts[0], j2=j1j2.j2 + shifts[1])))


def test_the_regions_are_labels_for_explain(j1j2):
    part = j1j2.isel(sample=j1j2.j2 > 0.5)
    result = explain(phase_diagram(part).label(part), controls=False)
    assert sorted(result.phases) == ["paramagnet", "stripes"]
    assert result.accuracy.value > 0.9


@pytest.mark.parametrize(
    ("name", "low", "high", "parameters", "phase"),
    [
        ("ising", 0.5, 2.1, {}, "ferromagnet"),
        ("ising", 2.6, 8, {}, "paramagnet"),
        ("ising", 1, 6, {"field": [0.1, 0.3, 1]}, "paramagnet"),
        ("paramagnet", 0.2, 10, {}, "paramagnet"),
        ("potts", 0.76, 2, {"q": 10}, "paramagnet"),
        ("gauge", 0.2, 4, {}, "disordered"),
    ],
)
def test_a_smooth_change_is_one_phase(name, low, high, parameters, phase):
    data = unlabelled(name, temperatures=np.linspace(low, high, 16), **parameters)
    assert list(phase_diagram(data).phases) == [phase]


def test_an_order_with_no_name_is_found_by_its_wavevector():
    rng, x = np.random.default_rng(0), np.repeat(np.arange(10.0), 50)
    waves = (np.arange(24) + rng.integers(3, size=(500, 1))) % 3 == 0
    atoms = np.where(
        rng.random((500, 24)) < 0.95 * (x[:, None] > 4), waves, rng.random((500, 24)) < 1 / 3
    )
    found = phase_diagram(make_dataset(atoms, parameters={"g": x}, lattice="chain"))
    assert found.points.phase.values.tolist()[4:6] == list(found.phases)
    assert "2π/3" in list(found.phases)[1]


def test_a_jump_that_breaks_no_symmetry_parts_two_phases():
    x = np.repeat(np.linspace(0, 1, 12), 50)
    filling = 0.3 + 0.05 * x + 0.3 * (x > 0.5)
    atoms = np.random.default_rng(0).binomial(4, filling[:, None, None], (600, 8, 8))
    found = phase_diagram(make_dataset(atoms, parameters={"g": x}, site_type="occupation"))
    assert len(found.phases) == 2
    assert np.array_equal(found.points.phase == found.points.phase[0], found.points.g < 0.5)


def test_ground_states_give_the_two_phases_of_the_ising_chain():
    found = phase_diagram(ising_ground_states(8, np.linspace(0.1, 2.5, 25)))
    assert list(found.phases) == ["ferromagnet", "paramagnet"]
    assert float(found.points.g[found.points.phase == "ferromagnet"].max()) == pytest.approx(
        1, abs=0.15
    )
    assert len(phase_diagram(ising_ground_states(8, np.linspace(1.2, 4, 15))).phases) == 1


def test_frames_give_solid_supersolid_and_superfluid():
    """Planted world lines: a solid or not, and one boson that runs round the lattice or not."""
    rng, x = np.random.default_rng(0), np.repeat(np.arange(9), 30)
    y, column = np.indices((6, 6))
    first = np.where((x < 6)[:, None, None], (y + column) % 2, rng.random((270, 6, 6)) < 0.5)
    slices = np.repeat(first[:, None], 7, axis=1).astype(np.int8)
    slices[:, :, 0] += (x >= 3)[:, None, None] * (np.arange(7)[:, None] % 6 == np.arange(6))
    frames = np.diff(slices, axis=1, prepend=np.int8(0))
    found = phase_diagram(make_dataset(frames, parameters={"g": x}, kind="frames"))
    expected = np.repeat(["solid", "supersolid", "superfluid"], 3)
    assert found.points.phase.values.tolist() == expected.tolist()


def test_mistakes_are_named(j1j2):
    with pytest.raises(ValueError, match="no parameter 'h'"):
        phase_diagram(j1j2, "h")
    with pytest.raises(ValueError, match="one parameter that varies"):
        phase_diagram(j1j2.isel(sample=slice(60)))
    with pytest.raises(ValueError, match="at least 3 points"):
        phase_diagram(j1j2.isel(sample=slice(120)))
