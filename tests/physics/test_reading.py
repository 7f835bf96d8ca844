import pickle

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from hypothesis import given
from hypothesis import strategies as st
from quspin.basis import spin_basis_1d
from toy_models import ising_snapshots, nematic_snapshots

from phaselens.physics import make_dataset, read_data, sample_bosons, save_dataset

TEMPERATURES = np.repeat([1.5, 2.0, 2.6, 3.5], 10)
SPINS = ising_snapshots(TEMPERATURES, size=4)
FLAT = SPINS.reshape(40, 16)
LABELS = np.where(TEMPERATURES < 2.3, "cold", "hot")
TABLE = pd.DataFrame(
    {"label": LABELS, "T": TEMPERATURES} | {f"s{n}": FLAT[:, n] for n in range(16)}
)


def assert_is_the_sample(dataset, labels=LABELS):
    np.testing.assert_array_equal(dataset.configuration.values.reshape(40, -1), FLAT)
    assert dataset.phase.values.tolist() == list(labels)


@given(
    separator=st.sampled_from([",", ";", "\t", " ", "|"]),
    commas=st.booleans(),
    trailing=st.booleans(),
    top=st.sampled_from(["", "\ufeff", "Ising run 7\n\n", "\ufeff# L = 4, J = 1\n"]),
    newline=st.sampled_from(["\n", "\r\n", "\n\n"]),
    case=st.sampled_from([str, str.upper, str.title]),
)
def test_tables_as_people_save_them(
    tmp_path_factory, separator, commas, trailing, top, newline, case
):
    decimal = "," if commas and separator != "," else "."
    lines = (
        TABLE.rename(columns=case).to_csv(sep=separator, decimal=decimal, index=False).splitlines()
    )
    path = tmp_path_factory.mktemp("table") / "spins.csv"
    path.write_bytes((top + newline.join(line + separator * trailing for line in lines)).encode())
    dataset = read_data(path)
    assert_is_the_sample(dataset)
    np.testing.assert_array_equal(dataset["T"], TEMPERATURES)


def test_columns_in_alphabetical_order_and_a_row_of_totals(tmp_path):
    table = TABLE.sort_index(axis=1).set_index("label")
    table.loc["Total"] = table.sum()
    table.to_csv(tmp_path / "a.csv")
    assert_is_the_sample(read_data(tmp_path / "a.csv"))


def test_a_label_that_reads_like_a_summary_keeps_its_rows(tmp_path):
    labels = np.where(LABELS == "hot", "mean-field", LABELS)
    TABLE.assign(label=labels).to_csv(tmp_path / "a.csv", index=False)
    assert_is_the_sample(read_data(tmp_path / "a.csv"), labels)


def test_line_breaks_inside_quoted_cells(tmp_path):
    labels = np.char.add(LABELS, "\nphase")
    table = TABLE.assign(label=labels, **{"energy\n(per site)": FLAT.sum(axis=1) / 3})
    (tmp_path / "a.csv").write_text('A 4" wafer, 2\n' * 2 + table.to_csv(index=False))
    dataset = read_data(tmp_path / "a.csv")
    assert_is_the_sample(dataset, np.char.add(LABELS, " phase"))
    assert "energy (per site)" in dataset


def test_whole_groups_saved_as_decimals_stay_numbers():
    assert make_dataset(SPINS, LABELS, groups=np.arange(40.0) // 5).group.dtype.kind == "i"


def test_stored_quantities_stay_out_of_the_features(tmp_path):
    extra = {
        "energy": FLAT.sum(axis=1) / 3,
        "chain": np.arange(40) // 5,
        "m2": FLAT.mean(axis=1) ** 2,
    }
    TABLE.assign(**extra).to_csv(tmp_path / "a.csv")
    dataset = read_data(tmp_path / "a.csv")
    assert_is_the_sample(dataset)
    assert set(dataset.data_vars) == {"configuration", "energy", "m2"}
    np.testing.assert_array_equal(dataset.group, extra["chain"])


@pytest.mark.parametrize("label", [None, 0, "0"])
def test_a_table_without_a_header(tmp_path, label):
    np.savetxt(tmp_path / "a.dat", np.column_stack([LABELS == "hot", TEMPERATURES, FLAT]))
    assert_is_the_sample(read_data(tmp_path / "a.dat", label=label), ["0"] * 20 + ["1"] * 20)


def write_npz(path):
    np.savez(path, configs=SPINS, labels=LABELS, T=TEMPERATURES)


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file["run/spins"], file["run/phase"] = SPINS, LABELS.astype("S")


def write_as_julia_does(path):
    with h5py.File(path, "w") as file:
        file["spins"], file["labels"] = SPINS.T, LABELS.astype("S")


def write_netcdf(path):
    variables = {"spins": (("shot", "row", "col"), SPINS), "label": ("shot", LABELS)}
    xr.Dataset(variables).to_netcdf(path, engine="h5netcdf")


def write_ours(path):
    save_dataset(make_dataset(SPINS, LABELS), path)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.npz", write_npz),
        ("a.h5", write_hdf5),
        ("a.jld2", write_as_julia_does),
        ("a.nc", write_netcdf),
        ("a.nc", write_ours),
    ],
)
def test_binary_formats(tmp_path, name, write):
    write(tmp_path / name)
    assert_is_the_sample(read_data(tmp_path / name))


def test_zeros_in_an_old_zarr_store_are_not_missing(tmp_path):
    root = zarr.open_group(tmp_path / "a.zarr", zarr_format=2)
    for name, values, dims in (
        ("n", (FLAT + 1) // 2, ["sample", "site"]),
        ("label", TEMPERATURES // 2.3, ["sample"]),
    ):
        root.create_array(name, data=values, fill_value=0, attributes={"_ARRAY_DIMENSIONS": dims})
    dataset = read_data(tmp_path / "a.zarr", lattice="4x4")
    np.testing.assert_array_equal(dataset.configuration, (SPINS + 1) // 2)
    assert set(dataset.phase.values) == {"0", "1"}


@pytest.mark.parametrize("name", ["labels.npy", "labels.txt"])
def test_labels_from_a_second_file(tmp_path, name):
    np.save(tmp_path / "a.npy", FLAT)
    np.save(tmp_path / "labels.npy", LABELS)
    (tmp_path / "labels.txt").write_text("\n".join(LABELS))
    assert_is_the_sample(read_data(tmp_path / "a.npy", label=tmp_path / name, lattice="4x4"))


def test_a_folder_with_the_parameter_in_the_names(tmp_path):
    for temperature in np.unique(TEMPERATURES):
        np.save(tmp_path / f"L=4_T={temperature}.npy", SPINS[temperature == TEMPERATURES])
    (tmp_path / "README.txt").write_text("Made on Tuesday.")
    dataset = read_data(tmp_path, windows={"cold": "T<2.3", "hot": "T above 2.3"})
    assert_is_the_sample(dataset)
    assert dataset.attrs["grouped_by"] == "file"
    np.testing.assert_array_equal(dataset.group, np.arange(40) // 10)


@pytest.mark.parametrize(("window", "count"), [("T>=2.6", 20), ("T>2.6", 10), ("T=2.6", 10)])
def test_a_windows_edge_holds_in_single_precision(window, count):
    parameters = {"T": TEMPERATURES.astype(np.float32)}
    dataset = make_dataset(SPINS, parameters=parameters, windows={"cold": "T<2", "hot": window})
    assert (dataset.phase == "hot").sum() == count
    assert (dataset.phase == "cold").sum() == 10


@pytest.mark.parametrize("imaginary", [0, 1j])
def test_amplitudes_and_probabilities_are_told_apart_by_their_norm(imaginary):
    rng = np.random.default_rng(0)
    amplitudes = rng.random((40, 16)) + imaginary * rng.random((40, 16))
    amplitudes /= np.linalg.norm(amplitudes, axis=1, keepdims=True)
    for values in (amplitudes, amplitudes.T, abs(amplitudes) ** 2):
        np.testing.assert_allclose(make_dataset(values, LABELS).probability, abs(amplitudes) ** 2)


def test_a_quspin_sector_is_expanded():
    basis = spin_basis_1d(4, zblock=1)
    cats = make_dataset(np.eye(basis.Ns), basis=basis, kind="amplitudes", samples="columns")
    np.testing.assert_allclose(cats.ipr, 0.5)
    assert cats.probability[basis.index("1000")].sel(basis=[0b1000, 0b0111]).sum() == pytest.approx(
        1
    )


def test_flat_vector_spins_get_their_components():
    spins, labels = nematic_snapshots(40, size=4)
    dataset = make_dataset(spins.reshape(40, -1), labels, lattice="4x4")
    np.testing.assert_array_equal(dataset.configuration, spins)


def test_world_lines_are_compressed():
    run = sample_bosons(size=3, t=0.1, mu=0.4, beta=4.0, samples=40, slices=16)
    lines = run.frames.values.cumsum(axis=1)[:, :-1]
    np.testing.assert_array_equal(make_dataset(lines, LABELS).frames, run.frames)


def test_ambiguous_arrays_name_the_option():
    with pytest.raises(ValueError, match="--samples"):
        make_dataset(np.linalg.qr(np.random.default_rng(0).normal(size=(40, 40)))[0], LABELS)
    with pytest.raises(ValueError, match="--kind"):
        make_dataset(np.eye(16)[np.arange(40) % 16], LABELS)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("name", ["a.csv", "a.npy", "a.nc", "objects.npy"])
def test_a_pickle_is_refused_under_any_name(tmp_path, name):
    trap = Trap(tmp_path / "ran")
    if name == "objects.npy":
        np.save(tmp_path / name, np.array([trap]))
    else:
        (tmp_path / name).write_bytes(pickle.dumps(trap))
    with pytest.raises(ValueError, match="pickle"):
        read_data(tmp_path / name)
    assert not trap.path.exists()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("hot,3.5,1,1", "Line 42 .* has 4 values"),
        ("#REF!,3.5,1,1", "Line 42 .* has 4 values"),
        ("hot,3.5" + ",1" * 15 + ",(1)", r"Line 42 .* '\(1\)' in column s15"),
        ("hot,3.5" + ",1" * 15 + ",up", "Line 42 .* 'up' in column s15"),
        ("hot,3.5,nan" + ",1" * 15, "Line 42 .* NaN .* column s0"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    (tmp_path / "a.csv").write_text(TABLE.to_csv(index=False) + row)
    with pytest.raises(ValueError, match=message):
        read_data(tmp_path / "a.csv")


def test_a_table_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "a.csv").open("w") as file:
        file.truncate(3 * 10**9)
    with pytest.raises(ValueError, match="past the limit of 2 GB"):
        read_data(tmp_path / "a.csv")
