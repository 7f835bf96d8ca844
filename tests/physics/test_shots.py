import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from phaselens.physics import Lattice, SpinEnsemble, make_dataset, read_data, simulate
from phaselens.physics.shots import collision_ipr, draw_shots

WINDOWS = {"para": "delta<0", "z2": "delta>0"}
DELTA = np.repeat([-1.0, 2.5], 100)
BITS = (np.random.default_rng(0).random((200, 7)) < 0.3).astype(int)
WIDE = pd.DataFrame(BITS).add_prefix("q").assign(delta=DELTA)


def spelled(letters="01", bits=BITS):
    return ["".join(letters[bit] for bit in row) for row in bits]


PACKED = [int(text, 2) for text in spelled()]


def histogram(dataset):
    counts = Counter()
    weights = dataset.weight.values if "weight" in dataset else np.ones(dataset.sizes["sample"])
    for delta, row, count in zip(
        dataset.delta.values, dataset.configuration.values, weights, strict=True
    ):
        counts[delta, *(row > 0)] += count
    return counts


EXPECTED = Counter((delta, *row) for delta, row in zip(DELTA, BITS > 0, strict=True))


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (spelled(), {}),
        (spelled("gr"), {}),
        (spelled("↓↑"), {}),
        (spelled("-+"), {}),
        ([f"|{text}>" for text in spelled()], {}),
        ([" ".join(text) for text in spelled()], {}),
        (
            [f"{text[:3]} {text[3:]}" for text in spelled(bits=BITS[:, ::-1])],
            {"bit_order": "qiskit"},
        ),
        ([text.lstrip("0") or "0" for text in spelled()], {"sites": 7}),
        (PACKED, {"sites": 7}),
        (list(map(hex, PACKED)), {"sites": 7}),
    ],
)
@pytest.mark.parametrize("counted", [False, True])
def test_shots_in_a_column(tmp_path, cells, options, counted):
    table = pd.DataFrame({"delta": DELTA, "state": cells})
    (table.value_counts().reset_index() if counted else table).to_csv(
        tmp_path / "a.csv", index=False
    )
    assert histogram(read_data(tmp_path / "a.csv", windows=WINDOWS, **options)) == EXPECTED
    if "sites" in options:
        with pytest.raises(ValueError, match="--sites"):
            read_data(tmp_path / "a.csv", windows=WINDOWS)


@pytest.mark.parametrize(
    ("suffix", "write"),
    [
        ("txt", "\n".join),
        ("txt", lambda shots: "".join(f"{s} {n}\n" for s, n in Counter(shots).items())),
        (
            "csv",
            lambda shots: "outcome,n\n" + "".join(f"{s},{n}\n" for s, n in Counter(shots).items()),
        ),
        ("json", json.dumps),
        ("json", lambda shots: json.dumps(Counter(shots))),
        ("json", lambda shots: json.dumps({"shots": 100, "result": {"counts": Counter(shots)}})),
        (
            "json",
            lambda shots: json.dumps([{"bits": s, "count": n} for s, n in Counter(shots).items()]),
        ),
    ],
)
def test_a_file_for_each_setting(tmp_path, suffix, write):
    for delta, shots in pd.Series(spelled()).groupby(DELTA):
        (tmp_path / f"delta={delta}.{suffix}").write_text(write(list(shots)))
    (tmp_path / "a list of settings.txt").write_text("-1.0\n2.5\n")
    assert histogram(read_data(tmp_path, windows=WINDOWS)) == EXPECTED


@pytest.mark.parametrize(
    "arrange",
    [
        lambda counts: {f"delta={delta}": each for delta, each in counts.items()},
        lambda counts: {str(delta): each for delta, each in counts.items()},
        lambda counts: [{"delta": delta, "counts": each} for delta, each in counts.items()],
        lambda counts: {"delta": list(counts), "counts": list(counts.values())},
    ],
)
def test_a_sweep_of_counts_in_one_file(tmp_path, arrange):
    counts = {delta: Counter(shots) for delta, shots in pd.Series(spelled()).groupby(DELTA)}
    (tmp_path / "a.json").write_text(json.dumps(arrange(counts)))
    assert histogram(read_data(tmp_path / "a.json", windows=WINDOWS)) == EXPECTED


@pytest.mark.parametrize(
    "shots", [np.array(PACKED), np.packbits(BITS, axis=1), np.array(spelled(), "S")]
)
def test_shots_in_an_array(tmp_path, shots):
    np.savez(tmp_path / "a.npz", shots=shots, delta=DELTA)
    assert histogram(read_data(tmp_path / "a.npz", windows=WINDOWS, sites=7)) == EXPECTED


@pytest.mark.parametrize("many", ['"2,951"', "2 951", "2.951", "2951.0"])
def test_counts_with_a_thousands_separator(tmp_path, many):
    (tmp_path / "a.csv").write_text(f"bitstring,count\n011,37\n101,{many}\n")
    assert read_data(tmp_path / "a.csv", labelled=False).weight.values.tolist() == [37, 2951]


def test_letters_are_occupations_and_a_long_string_keeps_every_bit(tmp_path):
    assert make_dataset(spelled("gr")).attrs["site_type"] == "occupation"
    bits = np.hstack([np.ones((200, 1), int), np.tile(BITS, 12)])
    (tmp_path / "a.txt").write_text("\n".join(spelled(bits=bits)))
    np.testing.assert_array_equal(read_data(tmp_path / "a.txt", labelled=False).configuration, bits)


@pytest.mark.parametrize("header", ["", "bitstring,delta\n"])
def test_long_bitstrings_are_checked_to_the_last_line(tmp_path, header):
    bits = np.tile(BITS, 3)
    lines = [f"{shot},{delta}\n" for shot, delta in zip(spelled(bits=bits), DELTA, strict=True)]

    def read(*extra):
        (tmp_path / "a.csv").write_text("".join([header, *lines[:150], *extra, *lines[150:]]))
        return read_data(tmp_path / "a.csv", labelled=False).configuration

    for skipped in ("", "\n", "x" + lines[0][1:]):
        np.testing.assert_array_equal(read(skipped), bits)
    for wrong, sites in (("0110" + lines[0], 25), (lines[0][1:], 20)):
        with pytest.raises(ValueError, match=f"has {sites} sites"):
            read(wrong)


def test_a_billion_shots_stay_two_rows_and_a_count_of_atoms_is_no_weight(tmp_path):
    assert make_dataset(["01", "10", "11"], weights=[10**9, 0, 5]).weight.values.tolist() == [
        10**9,
        5,
    ]
    WIDE.assign(count=BITS.sum(axis=1)).to_csv(tmp_path / "a.csv")
    assert "weight" not in read_data(tmp_path / "a.csv", windows=WINDOWS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0101\n011\n0110", "'011', has 3 sites, and others 4"),
        ("0101\n01a1\n0110", "'01a1', is not in digits"),
        ("bits,count\n011,37\n101,5\n110,#REF!", "sample 2 has '#REF!'"),
        ("bits,count\n-,shots\n011,37\n101,5\n110,4", "second header"),
        ('{"01": 0.25, "10": 0.75}', "Multiply frequencies"),
    ],
)
def test_a_bad_shot_is_named(tmp_path, text, message):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_data(tmp_path / "a.txt", labelled=False)


@pytest.mark.parametrize("mark", [np.nan, -1, "x", "before"])
def test_shots_that_lost_an_atom_are_left_out_and_counted(tmp_path, mark):
    lost = np.zeros(BITS.shape, bool)
    lost[np.arange(0, 200, 20), np.arange(10) % 7] = True
    path = tmp_path / "a.txt"
    if mark == "before":
        runs = zip(DELTA, (1 - lost).tolist(), (BITS * ~lost).tolist(), strict=True)
        path.write_text(
            json.dumps([dict(zip(("delta", "before", "after"), r, strict=True)) for r in runs])
        )
    elif mark == "x":
        pd.DataFrame({"delta": DELTA, "shot": spelled("01x", np.where(lost, 2, BITS))}).to_csv(path)
    else:
        WIDE.mask(np.pad(lost, ((0, 0), (0, 1))), mark).to_csv(path)
    dataset = read_data(path, windows=WINDOWS, lost=-1 if mark == -1 else None)
    np.testing.assert_array_equal(dataset.configuration, BITS[~lost.any(axis=1)])
    assert any(note.startswith("10 of 200 shots") for note in dataset.attrs["notes"])


def test_a_spin_one_loses_nothing_and_a_doubtful_case_is_asked_about():
    rng = np.random.default_rng(0)
    assert make_dataset(rng.choice([-1, 0, 1], (200, 7))).sizes["sample"] == 200
    with pytest.raises(ValueError, match="--lost -1[\\s\\S]*--lost none"):
        make_dataset(rng.choice([-1, 0, 1], (200, 7), p=[0.1, 0.45, 0.45]))


@pytest.mark.parametrize("shares", [(0.001, 0.5, 0.499), (0.005, 0.15, 0.845)])
def test_a_spin_one_deep_in_a_phase_keeps_every_row(shares):
    spins = np.random.default_rng(0).choice([-1, 0, 1], (200, 8, 8), p=shares)
    holding = (spins == -1).any(axis=(1, 2)).sum()
    with pytest.raises(ValueError, match=f"{holding} of 200 shots"):
        make_dataset(spins)
    for option in ({"site_type": "field"}, {"lost": "none"}):
        np.testing.assert_array_equal(make_dataset(spins, **option).configuration, spins)
    assert make_dataset(spins, site_type="occupation").sizes["sample"] == 200 - holding


def test_an_empty_phase_can_be_told_from_unwritten_rows():
    spins = np.vstack([2 * BITS - 1, 0 * BITS])
    with pytest.raises(ValueError, match=r"--lost 0[\s\S]*--lost none"):
        make_dataset(spins)
    np.testing.assert_array_equal(make_dataset(spins, lost="none").configuration, spins)
    np.testing.assert_array_equal(make_dataset(spins, lost=0).configuration, spins[:200])


def test_counts_in_memory_are_weights_and_never_a_site():
    counts = np.arange(200) % 5 + 1
    for given in ({"weights": counts}, {"observables": {"weight": counts}}):
        np.testing.assert_array_equal(make_dataset(BITS, **given).weight, counts)
    assert "weight" not in make_dataset(BITS, observables={"weight": BITS.sum(axis=1)})
    for table in (WIDE, pd.DataFrame(BITS).assign(weight=counts)):
        with pytest.raises(ValueError, match="(delta|weight) beside its numbered columns"):
            make_dataset(table)


@pytest.mark.parametrize("atoms", [1, 10])
def test_as_many_shots_as_sites_at_a_fixed_filling(atoms):
    rng = np.random.default_rng(0)
    shots = rng.permuted(np.tile(np.arange(20) < atoms, (20, 1)), axis=1)
    lattice = Lattice.from_positions(rng.random((20, 2)))
    dataset = make_dataset(shots, np.arange(20) % 2, lattice=lattice)
    np.testing.assert_array_equal(dataset.configuration, shots)


@pytest.mark.parametrize(
    "name",
    [
        "basis={b}_delta={d}",
        "delta={d}_{b}",
        "shots_{b}_{d}",
        "shots_{b}/delta={d}",
        "{b}basis_delta{d}",
    ],
)
def test_the_basis_in_a_name(tmp_path, name):
    for basis in "XZ":
        for delta, shots in pd.Series(spelled()).groupby(DELTA):
            path = tmp_path / f"{name.format(b=basis, d=delta)}.txt"
            path.parent.mkdir(exist_ok=True)
            path.write_text("\n".join(shots))
    dataset = read_data(tmp_path, windows=WINDOWS)
    for basis in "XZ":
        assert histogram(dataset.isel(sample=dataset.measurement_basis == basis)) == EXPECTED


def test_the_basis_in_a_column_is_no_label_and_is_never_pooled(tmp_path):
    WIDE.assign(basis=["X", "Z", "x", "Z"] * 50).to_csv(tmp_path / "a.csv")
    with pytest.raises(ValueError, match="which values are the labels"):
        read_data(tmp_path / "a.csv")
    found = collision_ipr(read_data(tmp_path / "a.csv", windows=WINDOWS), by="delta")
    assert found.measurement_basis.values.tolist() == ["X", "Z"] * 2
    assert found.shots.values.tolist() == [50] * 4


def test_collisions_give_our_eigenstates_ipr_without_bias():
    plan = SpinEnsemble("ising", size=8, disorder={"thermal": (0.5, 0.6)}, realizations=200)
    states = simulate(plan, workers=1)
    shots = draw_shots(states, 100)
    found = collision_ipr(shots).to_dataframe().set_index("state").rename(index=int).sort_index()
    miss = found.ipr.values - states.ipr.values
    error = miss.std() / np.sqrt(len(miss))
    assert abs(miss.mean()) < 3 * error
    plug_in = ((shots.weight / 100) ** 2).sum().item() / len(miss)
    assert plug_in - states.ipr.mean() > 20 * error
    assert 0.8 < np.sqrt((found.error**2).mean()) / miss.std() < 1.35


def test_drawn_shots_keep_the_order_of_the_sites():
    state = make_dataset(np.eye(16)[[0b1000, 0b0011]], kind="probabilities", samples="rows")
    shots = draw_shots(state, 5)
    assert shots.configuration.values.tolist() == [[1, 0, 0, 0], [0, 0, 1, 1]]
    assert shots.weight.values.tolist() == [5, 5]
