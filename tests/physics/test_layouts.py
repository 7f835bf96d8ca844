"""One dataset, saved in many ways, comes back as it was, or the refusal names the cause."""

import gzip
import json
import re
import sys

import h5py
import mcising
import numpy as np
import pandas as pd
import pytest
import scipy.io
import xarray as xr
import zarr
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from phaselens.physics import make_dataset, open_dataset, read_data, save_dataset
from phaselens.physics.inputs import input_kind
from phaselens.physics.reading.read import read_sizes
from phaselens.reports.cli import main

WINDOWS = {"cold": "T<2", "hot": "T>2"}
STEPS = np.array([1.25, 1.5, 2.5, 3.75])
RNG = np.random.default_rng(0)
T = np.repeat(STEPS, 15)
SPINS = RNG.choice([-1, 1], (60, 4, 4))
FLAT = SPINS.reshape(60, 16)
LABELS = np.where(T < 2, "cold", "hot")

# Each writer saves x of shape (T, sample, ...) in a folder, and returns the name to read.
WRITERS = {}


def writer(function):
    WRITERS[function.__name__] = function
    return function


def joined(x):
    return x.reshape(-1, *x.shape[2:]), np.repeat(STEPS, x.shape[1])


def table(x):
    samples, temperatures = joined(x)
    columns = ["s" + "".join(f"_{n}" for n in site) for site in np.ndindex(x.shape[2:])]
    return pd.DataFrame(samples.reshape(len(samples), -1), columns=columns).assign(T=temperatures)


@writer
def sorted_columns(x, folder):
    table(x).sort_index(axis=1).to_csv(folder / "a.csv")
    return "a.csv"


@writer
def compressed_table(x, folder):
    table(x).to_csv(folder / "a.tsv.gz", sep="\t", decimal=",", index=False)
    return "a.tsv.gz"


@writer
def parquet(x, folder):
    table(x).set_index("T").to_parquet(folder / "a.parquet")
    return "a.parquet"


@writer
def parquet_of_lists(x, folder):
    samples, temperatures = joined(x)
    lists = samples.reshape(len(samples), -1).tolist()
    pd.DataFrame({"T": temperatures, "config": lists}).to_parquet(folder / "a.parquet")
    return "a.parquet"


@writer
def column_of_lists(x, folder):
    samples, temperatures = joined(x)
    lists = samples.reshape(len(samples), -1).tolist()
    pd.DataFrame({"T": temperatures, "config": lists}).to_csv(folder / "a.csv")
    return "a.csv"


@writer
def sheet_for_each(x, folder):
    with pd.ExcelWriter(folder / "a.xlsx") as book:
        for step, rows in table(x).groupby("T"):
            rows.drop(columns="T").to_excel(
                book, sheet_name=f"T={step}", index=False, startrow=2, startcol=1
            )
    return "a.xlsx"


@writer
def printed_lists(x, folder):
    for step, samples in zip(STEPS, x, strict=True):
        lines = (str(sample.ravel().tolist()) for sample in samples)
        (folder / f"T={step}K.txt").write_text("\n".join(lines))
    return ""


@writer
def printed_arrays(x, folder):
    for step, samples in zip(STEPS, x, strict=True):
        lines = (np.array2string(sample.ravel(), 30, 20) for sample in samples)
        (folder / f"T_{step}.dat").write_text("\n".join(lines))
    return "T_*.dat"


@writer
def folder_for_each(x, folder):
    for step, samples in zip(STEPS, x, strict=True):
        (folder / f"T={step}").mkdir()
        np.save(folder / f"T={step}" / "spins.npy", samples)
    (folder / "averages.txt").write_text("# T E\n1.5 -2\n2.5 -1\n")
    return ""


@writer
def compressed_arrays(x, folder):
    for step, samples in zip(STEPS, x, strict=True):
        with gzip.open(folder / f"run_T{str(step).replace('.', 'p')}.npy.gz", "wb") as file:
            np.save(file, samples)
        np.save(folder / f"energy_T{step}.npy", np.zeros(len(samples)))
    return ""


@writer
def numbers_without_a_key(x, folder):
    for step, samples in zip(STEPS, x, strict=True):
        np.save(folder / f"ising_{step:.2f}.npy", samples)
    return ""


@writer
def temperature_axis(x, folder):
    np.savez(folder / "a.npz", configs=x, T=STEPS)
    return "a.npz"


@writer
def array_for_each(x, folder):
    np.savez(folder / "a.npz", **{f"T={step}": s for step, s in zip(STEPS, x, strict=True)})
    return "a.npz"


@writer
def chains(x, folder):
    for step, samples in zip(STEPS, x, strict=True):
        np.save(folder / f"T={step}.npy", samples.reshape(2, -1, *x.shape[2:]))
    return ""


@writer
def group_for_each(x, folder):
    with h5py.File(folder / "a.h5", "w") as file:
        file["nothing"] = h5py.Empty("f8")
        for index, samples in enumerate(x):
            group = file.create_group(f"runs/point{index + 8}")
            group["spins"], group.attrs["T"], group["loop"] = samples, STEPS[index], file["runs"]
    return "a.h5"


@writer
def external_link(x, folder):
    with h5py.File(folder / "big.h5", "w") as big, h5py.File(folder / "a.h5", "w") as file:
        big["s"], file["T"] = joined(x)
        file["spins"] = h5py.ExternalLink("big.h5", "s")
    return "a.h5"


@writer
def one_dimension_scale(x, folder):
    with h5py.File(folder / "a.h5", "w") as file:
        file["spins"], file["T"] = (a.astype(">f8") for a in joined(x))
        file["T"].make_scale("T")
        file["spins"].dims[0].attach_scale(file["T"])
    return "a.h5"


@writer
def netcdf_group(x, folder):
    dims = ("T", "draw", *"ij"[: x.ndim - 2])
    data = xr.Dataset({"spins": (dims, x)}, {"T": STEPS}).transpose("draw", ...)
    data.to_netcdf(folder / "a.nc", group="posterior", engine="h5netcdf")
    return "a.nc"


@writer
def zarr_groups(x, folder):
    root = zarr.open_group(folder / "a.zarr")
    for step, samples in zip(STEPS, x, strict=True):
        root.create_array(f"T={step}/spins", data=samples)
    return "a.zarr"


@writer
def matlab_struct(x, folder):
    samples, temperatures = joined(x)
    scipy.io.savemat(
        folder / "a.mat", {"run": {"spins": samples.T, "T": temperatures}}, do_compression=True
    )
    return "a.mat"


@writer
def matlab_cells(x, folder):
    cells = np.empty(len(x), object)
    cells[:] = list(x)
    scipy.io.savemat(folder / "a.mat", {"spins": cells, "T": STEPS})
    return "a.mat"


@writer
def matlab_hdf5(x, folder):
    with h5py.File(folder / "a.mat", "w", userblock_size=512) as file:
        for name, values in zip(("spins", "T"), joined(x), strict=True):
            file[name] = np.atleast_2d(values.T)
            file[name].attrs["MATLAB_class"] = np.bytes_("double")
    return "a.mat"


@writer
def json_lines(x, folder):
    samples, temperatures = joined(x)
    records = (
        {"T": t, "spins": s.ravel().tolist()} for s, t in zip(samples, temperatures, strict=True)
    )
    (folder / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    return "a.jsonl"


@writer
def json_records(x, folder):
    table(x).to_json(folder / "a.json", orient="records")
    return "a.json"


@writer
def julias_printed_lists(x, folder):
    for step, samples in zip(STEPS, x, strict=True):
        lines = (f"Float64{sample.ravel().tolist()}" for sample in samples)
        (folder / f"T={step}.txt").write_text("\n".join(lines))
    return ""


@writer
def json_settings(x, folder):
    runs = [{"T": step, "samples": s.tolist()} for step, s in zip(STEPS, x, strict=True)]
    (folder / "a.json").write_text(json.dumps({"runs": runs}))
    return "a.json"


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=4)
@given(
    shape=st.sampled_from([(4, 4), (12,), (11, 11), (4, 6), (36,)]),
    values=st.sampled_from([(-1, 1), (0, 1), tuple(np.arange(-32, 32) / 64)]),
    count=st.sampled_from([14, 26, 40]),
)
def test_every_layout_gives_the_dataset_back(name, tmp_path_factory, shape, values, count):
    x = np.random.default_rng(count).choice(values, (len(STEPS), count, *shape))
    folder = tmp_path_factory.mktemp("layout")
    path = folder / WRITERS[name](x, folder)
    try:
        dataset = read_data(path, windows=WINDOWS)
    except ValueError as refusal:
        offered = re.findall(
            rf"--samples (\S+) +[\d,]+ samples of {' x '.join(map(str, shape))} \(", str(refusal)
        )
        dataset = (
            read_data(path, windows=WINDOWS, samples=offered[0])
            if offered
            else pytest.fail(str(refusal))
        )
    samples, temperatures = joined(x)
    assert dataset.configuration.shape[1:] in (shape, (np.prod(shape),), (6, 6))
    np.testing.assert_array_equal(dataset.configuration.values.ravel(), samples.ravel())
    np.testing.assert_array_equal(dataset["T"], temperatures)
    assert set(dataset.data_vars) == {"configuration"}


@given(
    extras=st.permutations(["T", "label", "magnetization", "step"]),
    left=st.integers(0, 4),
    header=st.booleans(),
    low=st.sampled_from([-1, 0]),
)
def test_unnamed_columns_never_become_sites(tmp_path_factory, extras, left, header, low):
    sites = np.random.default_rng(0).choice([low, 1], (60, 36))
    known = {"T": T, "label": T > 2, "magnetization": sites.mean(axis=1), "step": np.arange(60)}
    columns = [known[name] for name in extras]
    path = tmp_path_factory.mktemp("table") / "a.csv"
    rows = np.column_stack([*columns[:left], sites, *columns[left:]])
    pd.DataFrame(rows).to_csv(path, index=False, header=header)
    dataset = read_data(path)
    np.testing.assert_array_equal(dataset.configuration.values.reshape(60, -1), sites)
    assert dataset.phase.values.tolist() == ["0"] * 30 + ["1"] * 30


def test_an_unnamed_energy_among_angles_is_asked_about(tmp_path):
    np.savetxt(tmp_path / "a.dat", np.column_stack([T > 2, RNG.random((60, 17))]))
    with pytest.raises(ValueError, match="--features 2:17 +16 sites"):
        read_data(tmp_path / "a.dat")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("T=2.3K", 2.3),
        ("L8T2p3", 2.3),
        ("T=2,3_L=8", 2.3),
        ("T=2.3L=8", 2.3),
        ("ising_8x8_T_2.3_run4", 2.3),
        ("T=m0p5", -0.5),
        ("T=1e-3", 0.001),
        ("T=inf", np.inf),
    ],
)
def test_the_whole_number_in_a_name(tmp_path, name, value):
    np.save(tmp_path / f"{name}.npy", SPINS)
    assert set(read_data(tmp_path, parameters=["T"], labelled=False)["T"].values) == {value}


def test_mixed_units_and_sizes_are_refused_and_sizes_can_be_read_apart(tmp_path):
    for name in ("L=4_T=500mK", "L=4_T=3K"):
        np.save(tmp_path / f"{name}.npy", SPINS)
    with pytest.raises(ValueError, match="mix K, mK"):
        read_data(tmp_path, windows=WINDOWS)
    (tmp_path / "L=4_T=500mK.npy").rename(tmp_path / "L=4_T=0.5K.npy")
    for name in ("L=12_T=0.5K", "L=12_T=3K"):
        np.save(tmp_path / f"{name}.npy", np.tile(SPINS, (1, 3, 3)))
    with pytest.raises(ValueError, match="L=4_T=0.5K.npy has .* but .*L=12_T=0.5K.npy"):
        read_data(tmp_path, windows=WINDOWS)
    found = read_sizes(tmp_path, windows=WINDOWS)
    assert [each.configuration.shape for each in found] == [(120, 4, 4), (120, 12, 12)]


def test_a_companion_is_named_and_a_damaged_sample_file_is_never_skipped(tmp_path):
    for step in STEPS:
        np.savetxt(tmp_path / f"T={step}.txt", FLAT)
    (tmp_path / "log.txt").write_text("started\nfinished at 3, or so\n")
    assert "log.txt" in read_data(tmp_path, windows=WINDOWS).attrs["notes"][0]
    (tmp_path / "T=1.5.txt").write_text("")
    with pytest.raises(ValueError, match="T=1.5.txt holds no data"):
        read_data(tmp_path, windows=WINDOWS)


def test_snapshots_one_below_the_other(tmp_path):
    blocks = ("\n".join(" ".join(map(str, row)) for row in sample) for sample in SPINS)
    (tmp_path / "a.txt").write_text("\n\n".join(blocks))
    np.testing.assert_array_equal(
        read_data(tmp_path / "a.txt", labelled=False).configuration, SPINS
    )


def test_a_site_that_reads_as_a_word_is_never_dropped(tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(f"spins[{str(row)[1:]}" for row in FLAT.tolist()))
    with pytest.raises(ValueError, match=r"Line 1 .* 'spins\[-?1' in column 0"):
        read_data(tmp_path / "a.txt", labelled=False)


def test_an_infinite_temperature_lies_in_its_window():
    dataset = make_dataset(SPINS, parameters={"T": np.where(T > 3, np.inf, T)}, windows=WINDOWS)
    assert dataset.phase.values.tolist() == list(LABELS)


def test_chains_at_a_fixed_filling_are_not_taken_for_world_lines():
    chains = RNG.permuted(np.tile([0, 1], (8, 40, 6)), axis=2)
    with pytest.raises(ValueError, match=r"--samples 0,1 +320 samples of 12[\s\S]*world-lines"):
        make_dataset(chains, np.arange(8) % 2)
    dataset = make_dataset(chains, np.arange(8) % 2, samples=(0, 1))
    assert dataset.configuration.shape == (320, 12)
    np.testing.assert_array_equal(dataset.group, np.arange(320) // 40)


@pytest.mark.parametrize(
    ("shape", "labels", "kind"),
    [
        ((16, 16, 16), 16, None),
        ((6, 32, 8), 6, None),
        ((6, 32, 8), 0, None),
        ((20, 8, 4, 4), 0, "world-lines"),
    ],
)
def test_an_array_in_memory_has_its_samples_first(shape, labels, kind):
    values = np.random.default_rng(0).integers(2, size=shape)
    dataset = make_dataset(values, np.arange(labels) % 2 if labels else None, kind=kind)
    assert dataset.sizes["sample"] == shape[0]


@pytest.mark.parametrize("shape", [(4, 4), (4, 6), (4, 4, 4)])
@pytest.mark.parametrize("down", [-1, 0])
def test_perfect_ground_states_are_no_world_lines(shape, down):
    neel = np.indices(shape).sum(axis=0) % 2 == 0
    states = np.where(np.repeat([neel, ~neel, neel | True, neel & False], 50, axis=0), 1, down)
    for labels in (np.arange(200) // 100, None):
        np.testing.assert_array_equal(make_dataset(states, labels).configuration, states)


def test_rows_of_equal_sums_are_world_lines_unless_they_are_a_square_of_spins():
    lines = np.random.default_rng(0).permuted(np.tile([0, 1], (60, 6, 3)), axis=2)
    assert "frames" in make_dataset(lines, LABELS)
    assert "configuration" in make_dataset(lines, LABELS, lattice="6x6")
    assert "configuration" in make_dataset(2 * lines - 1, LABELS)
    assert "frames" in make_dataset(2 * lines - 1, LABELS, kind="world-lines")


def test_a_table_whose_rows_are_neighbouring_sites_is_asked_about(tmp_path):
    walls = np.random.default_rng(0).choice([-1, 1], (2, 150, 20), p=[0.2, 0.8])
    np.savetxt(tmp_path / "sites.txt", walls[0].cumprod(axis=0))
    with pytest.raises(ValueError, match="--samples columns +20 samples of 150"):
        read_data(tmp_path / "sites.txt", labelled=False)
    for samples in (walls[1], walls[1].cumprod(axis=1), walls[1].cumprod(axis=0).cumprod(axis=1)):
        np.savetxt(tmp_path / "samples.txt", samples)
        dataset = read_data(tmp_path / "samples.txt", labelled=False)
        np.testing.assert_array_equal(dataset.configuration, samples)


def test_a_wide_table_whose_columns_are_neighbouring_sites_needs_no_option():
    chains = np.random.default_rng(0).choice([-1, 1], (100, 200), p=[0.2, 0.8]).cumprod(axis=1)
    np.testing.assert_array_equal(make_dataset(chains).configuration, chains)


def test_many_world_lines_of_one_filling_need_no_labels(tmp_path):
    lines = np.random.default_rng(0).permuted(np.tile([0, 1, 2], (60, 8, 3)), axis=2)
    np.save(tmp_path / "a.npy", lines.reshape(60, 8, 3, 3))
    assert read_data(tmp_path / "a.npy", labelled=False).frames.shape == (60, 9, 3, 3)


def test_a_column_that_is_constant_in_each_numbered_file_is_a_parameter(tmp_path):
    sites = pd.DataFrame(np.random.default_rng(0).integers(2, size=(10, 7))).add_prefix("s")
    for run, dilution in enumerate((0.1, 0.2, 0.4)):
        sites.assign(p=dilution).to_csv(tmp_path / f"r{run}.csv", index=False)
    np.testing.assert_array_equal(read_data(tmp_path, labelled=False).p[::10], (0.1, 0.2, 0.4))


def test_samples_that_may_come_last_are_asked_about():
    with pytest.raises(ValueError, match="--samples columns +100 samples of 16"):
        make_dataset(RNG.choice([-1, 1], (16, 100)))


def test_julias_order_of_axes_is_transposed_and_not_reshaped():
    saved = RNG.choice([-1, 1], (8, 4, 60))
    dataset = make_dataset(saved.T, LABELS, lattice="8x4")
    np.testing.assert_array_equal(dataset.configuration, np.moveaxis(saved, -1, 0))


@pytest.mark.parametrize("axis", [1, -1])
def test_pairs_of_real_and_imaginary_parts_are_amplitudes(axis):
    psi = RNG.normal(size=(60, 64)) + 1j * RNG.normal(size=(60, 64))
    psi /= np.linalg.norm(psi, axis=1, keepdims=True)
    dataset = make_dataset(np.stack([psi.real, psi.imag], axis), LABELS)
    assert dataset.attrs["sites"] == 6
    np.testing.assert_array_equal(dataset.amplitude, psi)


def test_complex_text(tmp_path):
    psi = np.exp(1j * RNG.random((60, 8))) * np.sqrt(RNG.dirichlet(np.ones(8), 60))
    np.savetxt(tmp_path / "a.txt", psi)
    np.testing.assert_allclose(read_data(tmp_path / "a.txt", labelled=False).amplitude, psi)


@pytest.mark.parametrize("axis", [1, -1])
def test_one_hot_colours_and_links_are_snapshots(axis):
    colours = np.moveaxis(np.eye(4, dtype=int)[RNG.integers(4, size=(60, 6, 6))], -1, axis)
    for lattice in (None, "6x6"):
        dataset = make_dataset(colours, LABELS, lattice=lattice)
        assert (dataset.sizes["sample"], dataset.attrs["site_type"]) == (60, "potts")
    frozen = np.moveaxis(np.ones((60, 6, 6, 2)) * RNG.choice([-1, 1], (60, 1, 1, 1)), -1, axis)
    assert make_dataset(frozen, LABELS, site_type="link").configuration.shape == (60, 6, 6, 2)
    assert make_dataset(frozen, LABELS, site_type="link", lattice="6x6").sizes["sample"] == 60


@pytest.mark.parametrize(
    "names", [["C1x", "C1z", "C2x", "C2z"], ["C1", "C2", "C3", "C4"], ["energy", "m2", "chi", "S2"]]
)
def test_named_expectation_values_are_no_lattice(tmp_path, names):
    values = RNG.random((60, 4))
    pd.DataFrame(values, columns=names).assign(T=T, D=np.arange(60) % 3).to_csv(tmp_path / "a.csv")
    dataset = read_data(tmp_path / "a.csv", windows=WINDOWS)
    assert dataset.feature.values.tolist() == names
    assert "D" in dataset.coords
    np.testing.assert_allclose(dataset.configuration, values)


def test_the_columns_names_follow_the_sites():
    frame = pd.DataFrame(FLAT).add_prefix("s")
    dataset = make_dataset(frame.sort_index(axis=1), LABELS)
    assert dataset.attrs["columns"] == list(frame.columns)
    np.testing.assert_array_equal(dataset.configuration.values.reshape(60, -1), FLAT)


def test_a_measured_energy_named_u_is_no_parameter(tmp_path):
    frame = pd.DataFrame(FLAT).add_prefix("s").assign(T=T)
    for values, is_parameter in (
        (FLAT.sum(axis=1), False),
        (RNG.random(60), False),
        (np.arange(60) % 3, True),
    ):
        frame.assign(U=values).sample(frac=1, random_state=0).to_csv(
            tmp_path / "a.csv", index=False
        )
        assert ("U" in read_data(tmp_path / "a.csv", windows=WINDOWS).coords) == is_parameter


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (["None", "NA"], ["None", "NA"]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["1e2", "100"], ["1e2", "100"]),
        (["0.0e+00", "1.0e+00"], ["0", "1"]),
        (["1", "1.0", "2"], ["1", "1", "2"]),
        (["AF", "NA", "FM"], ["AF", "", "FM"]),
        (["AF"] * 59 + ["mean-field"], ["AF"] * 59 + ["mean-field"]),
    ],
)
def test_labels_keep_their_meaning(tmp_path, written, read):
    pd.DataFrame(FLAT, pd.Index(np.resize(written, 60), name="label")).add_prefix("s").to_csv(
        tmp_path / "a.csv"
    )
    assert read_data(tmp_path / "a.csv").phase.values.tolist() == np.resize(read, 60).tolist()


def test_an_accent_in_two_encodings_is_one_phase():
    dataset = make_dataset(np.eye(3, 7), ["N\u00e9el", "Ne\u0301el", "Z₂"], kind="snapshots")
    assert dataset.phase.values.tolist() == ["Néel", "Néel", "Z₂"]


def test_missing_labels_stay_missing(tmp_path):
    labels, expected = ["a", np.nan, "b"] * 20, ["a", "", "b"] * 20
    assert make_dataset(SPINS, labels).phase.values.tolist() == expected
    data = xr.Dataset(
        {"configuration": (("sample", "y", "x"), SPINS)}, {"phase": ("sample", [0, np.nan, 1] * 20)}
    )
    encoding = {"phase": {"dtype": "int8", "_FillValue": -1}}
    data.to_zarr(tmp_path / "a.zarr", zarr_format=2, consolidated=False, encoding=encoding)
    assert read_data(tmp_path / "a.zarr").phase.values.tolist() == ["0", "", "1"] * 20


def test_matlabs_cells_of_text_are_labels(tmp_path):
    scipy.io.savemat(tmp_path / "old.mat", {"spins": FLAT, "label": LABELS.astype(object)})
    with h5py.File(tmp_path / "new.mat", "w", userblock_size=512) as file:
        file["spins"] = FLAT.T
        cells = file.create_dataset("label", (1, 60), h5py.ref_dtype)
        cells.attrs["MATLAB_class"] = np.bytes_("cell")
        for n, label in enumerate(LABELS):
            cell = file.create_dataset(
                f"#refs#/{n}", data=np.array([[ord(c)] for c in label], "u2")
            )
            cells[0, n] = cell.ref
    for name in ("old.mat", "new.mat"):
        assert read_data(tmp_path / name).phase.values.tolist() == list(LABELS)


@pytest.mark.parametrize(
    ("chunks", "message"), [((10, 4, 4), "2 of its 6 chunks"), (None, "20 samples, from sample 40")]
)
def test_what_was_never_written_is_refused(tmp_path, chunks, message):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("spins", SPINS.shape, "i1", chunks=chunks)[:40] = SPINS[:40]
        file["T"] = T
    with pytest.raises(ValueError, match=message):
        read_data(tmp_path / "a.h5", windows=WINDOWS)
    kept = read_data(tmp_path / "a.h5", windows=WINDOWS, accept_gaps=True, lost=0)
    np.testing.assert_array_equal(kept.configuration, SPINS[:40])


def test_a_missing_source_or_link_is_named(tmp_path):
    layout = h5py.VirtualLayout(SPINS.shape, "i1")
    for n in (0, 1):
        with h5py.File(tmp_path / f"part{n}.h5", "w") as file:
            file["s"] = SPINS[30 * n : 30 * n + 30]
        layout[30 * n : 30 * n + 30] = h5py.VirtualSource(f"part{n}.h5", "s", (30, 4, 4))
    with h5py.File(tmp_path / "a.h5", "w") as file, h5py.File(tmp_path / "b.h5", "w") as link:
        file.create_virtual_dataset("spins", layout)
        link["spins"] = h5py.ExternalLink("part1.h5", "s")
    np.testing.assert_array_equal(read_data(tmp_path / "a.h5", labelled=False).configuration, SPINS)
    (tmp_path / "part1.h5").unlink()
    for name in ("a.h5", "b.h5"):
        with pytest.raises(ValueError, match="part1.h5.* is missing"):
            read_data(tmp_path / name, labelled=False)


@pytest.mark.parametrize(("version", "chunk"), [(2, "1.0.0"), (3, "c/1/0/0")])
@pytest.mark.parametrize("name", ["configuration", "spins"])
def test_a_lost_zarr_chunk_is_refused(tmp_path, version, chunk, name):
    data = xr.Dataset({name: (("sample", "y", "x"), (SPINS + 1) // 2)}, {"T": ("sample", T)})
    encoding = {name: {"chunks": (20, 4, 4)}}
    data.to_zarr(tmp_path / "a.zarr", zarr_format=version, consolidated=False, encoding=encoding)
    (tmp_path / "a.zarr" / name / chunk).unlink()
    with pytest.raises(ValueError, match=f"{name} is incomplete: 1 of its 3 chunks"):
        read_data(tmp_path / "a.zarr", windows=WINDOWS)


@pytest.mark.parametrize("lattice", ["square", "triangular", "honeycomb", "chain", "cubic"])
def test_mcisings_files_get_the_bonds_that_give_their_energy(tmp_path, lattice):
    config = mcising.SimulationConfig(
        mcising.LatticeConfig(mcising.LatticeType(lattice), 6),
        temperatures=(1.5, 9.0),
        n_sweeps=40,
        measurement_interval=2,
    )
    mcising.save_hdf5(mcising.Simulation(config).run(show_progress=False), tmp_path / "a.h5")
    dataset = read_data(tmp_path / "a.h5", windows=WINDOWS)
    spins = dataset.configuration.values.reshape(40, -1).astype(float)
    bonds = spins[:, input_kind(dataset).lattice.bonds()].prod(axis=2)
    np.testing.assert_allclose(-bonds.sum(axis=1) / spins.shape[1], dataset.energy, atol=1e-12)
    assert dataset["T"].values.tolist() == [1.5] * 20 + [9.0] * 20


def test_our_own_file_keeps_a_slash_and_obeys_the_boundary(tmp_path):
    dataset = make_dataset(SPINS, LABELS, observables={"E/N": T})
    save_dataset(dataset, tmp_path / "a.nc")
    xr.testing.assert_identical(open_dataset(tmp_path / "a.nc"), dataset)
    assert len(input_kind(read_data(tmp_path / "a.nc", periodic=False)).lattice.bonds()) == 24


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    pd.DataFrame(FLAT).add_prefix("s").to_excel(tmp_path / "a.xlsx")
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(ImportError, match=r"phaselens\[tables\]"):
        read_data(tmp_path / "a.xlsx")


def test_info_shows_what_was_read_without_labels(tmp_path):
    np.savez(tmp_path / "a.npz", spins=FLAT, T=T)
    (tmp_path / "atoms.csv").write_text(
        "atom,x,y\n" + "".join(f"{n},{5 * (n % 4)},{5 * (n // 4)}\n" for n in range(16))
    )
    arguments = [tmp_path / "a.npz", "--positions", tmp_path / "atoms.csv", "--site-type", "ising"]
    result = CliRunner().invoke(main, ["info", *map(str, arguments)])
    assert re.match("Read 60 samples: .*ising.* on 16 sites at given positions", result.output)
    assert "no labels; no groups; parameters T from 1.25 to 3.75" in result.output
    assert f"Sample 59, T = 3.75\n{FLAT[-1]}" in result.output
