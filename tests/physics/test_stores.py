import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
import pytest
import xarray as xr
from distributed import Client

from phaselens.physics import (
    BosonEnsemble,
    SpinEnsemble,
    as_hamiltonian,
    open_dataset,
    save_dataset,
    simulate,
)
from phaselens.physics.runs import store as storage
from phaselens.physics.runs.store import Store

PROGRAMS = Path(sys.executable).parent
WINDOWS = {"thermal": (0.1, 0.2), "localized": (8, 10)}


def spins(amount=25, **changes):
    options = {"size": 5, "disorder": WINDOWS, "energy_densities": [0.3, 1.0]} | changes
    return SpinEnsemble("ising", realizations=amount, **options)


def bosons(amount=25, **changes):
    options = {"size": 3, "beta": 4.0, "chains": 2, "thermalisation": 600} | changes
    return BosonEnsemble(
        [("mott", 0.02, 0.4), ("süperfluid", 0.1, 0.4)], samples=2 * amount, **options
    )


both_models = pytest.mark.parametrize("plan", [spins, bosons])


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def finished_chunks(path):
    return (
        len(Store(path).finished()) if (path / "phaselens_progress/manifest.json").exists() else 0
    )


@both_models
def test_workers_and_chunks_change_nothing(plan, tmp_path, monkeypatch):
    monkeypatch.setattr(sys.modules["phaselens.physics.runs.simulate"], "_START_UP", 0)
    expected = simulate(plan(), workers=1)
    xr.testing.assert_identical(simulate(plan(), tmp_path / "a", workers=3, chunk=7), expected)
    xr.testing.assert_identical(simulate(plan(), workers=1, chunk=1), expected)
    assert not simulate(plan(seed=1)).energy.equals(expected.energy)


@both_models
def test_asking_for_more_computes_only_the_rest(plan, tmp_path):
    simulate(plan(10), tmp_path / "a", chunk=4)
    longer, rows = plan(25), []
    compute = longer.compute
    longer.compute = lambda s, start, stop, *rest: (
        rows.append(stop - start) or compute(s, start, stop, *rest)
    )
    extended = simulate(longer, tmp_path / "a", workers=1)
    assert sum(rows) == sum(plan(15).lengths)
    xr.testing.assert_identical(extended, simulate(plan(25)))


def test_an_edited_hamiltonian_never_gets_the_old_ones_states(tmp_path):
    def plan(hopping, realizations):
        def wire(size, disorder, rng):
            return hopping * (np.eye(9, k=1) + np.eye(9, k=-1)) + np.diag(disorder * rng.random(9))

        return SpinEnsemble(wire, size=2, disorder=WINDOWS, realizations=realizations)

    simulate(plan(1.0, 3), tmp_path / "a")
    with pytest.raises(ValueError, match="gives other matrices"):
        simulate(plan(1.001, 3), tmp_path / "a")
    assert simulate(plan(1.0, 5), tmp_path / "a").sizes["sample"] == 10


def test_a_matrix_that_names_its_spins_gets_their_observables(tmp_path):
    def plan(sites):
        def dense(size, disorder, rng):
            matrix = rng.normal(size=(16, 16))
            return as_hamiltonian(matrix + matrix.T, sites=sites)

        return SpinEnsemble(dense, size=4, disorder=WINDOWS, realizations=3)

    assert "entanglement_entropy" not in simulate(plan(None), tmp_path / "a")
    assert "entanglement_entropy" in simulate(plan(4))
    with pytest.raises(ValueError, match="another simulation"):
        simulate(plan(4), tmp_path / "a")


@both_models
def test_a_full_disk_loses_nothing_and_is_never_read_as_whole(plan, tmp_path, monkeypatch):
    replace, calls = storage._replace, iter(range(6))

    def until_full(file, content):
        if next(calls, None) is None:
            raise OSError(28, "No space left on device")
        replace(file, content)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(storage, "_replace", until_full)
        simulate(plan(), tmp_path / "a", workers=1, chunk=5)
    with pytest.raises(ValueError, match="unfinished"):
        open_dataset(tmp_path / "a")
    expected, part = simulate(plan()), open_dataset(tmp_path / "a", partial=True)
    assert 0 < part.sizes["sample"] < expected.sizes["sample"]
    assert np.isin(part.energy, expected.energy).all()
    xr.testing.assert_identical(simulate(plan(), tmp_path / "a"), expected)


@pytest.mark.parametrize(
    ("plan", "arguments"),
    [
        (
            lambda: spins(150),
            "ising --size 5 --disorder thermal=0.1:0.2 --disorder localized=8:10 --energy 0.3,1 "
            "--realizations 150",
        ),
        (
            lambda: bosons(75),
            "bosons --size 3 --beta 4 --chains 2 --thermalisation 600 --t mott=0.02 "
            "--t süperfluid=0.1 --mu 0.4 --samples 150",
        ),
    ],
    ids=["spins", "bosons"],
)
def test_ten_kills_at_random_moments(plan, arguments, tmp_path):
    path, chance = tmp_path / "a", random.Random(0)
    command = [PROGRAMS / "phaselens", "simulate", *arguments.split(), "--chunk", "2", "-o", path]
    for attempt in range(10):
        goal = finished_chunks(path) + (attempt > 0)
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            wait_for(lambda goal=goal: path.exists() and finished_chunks(path) >= goal)
            time.sleep(chance.uniform(0, 0.1))
            process.send_signal(signal.SIGINT if attempt == 5 else signal.SIGKILL)
        with pytest.raises(ValueError, match="unfinished|no samples yet|not a phaselens store"):
            open_dataset(path)
    subprocess.run(command, check=True, capture_output=True)
    xr.testing.assert_identical(open_dataset(path), simulate(plan(), workers=1))


def test_a_real_cluster_that_loses_a_worker(tmp_path):
    address, path = tmp_path / "scheduler.json", tmp_path / "a"
    with ExitStack() as stack:

        def start(*arguments):
            process = stack.enter_context(subprocess.Popen(arguments, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        local = ("--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", address)
        local += ("--dashboard-address", "127.0.0.1:0")
        start(PROGRAMS / "dask", "scheduler", "--port", "0", *local)
        worker = (PROGRAMS / "dask", "worker", "--nthreads", "1", "--no-nanny", *local)
        victim, _ = start(*worker), start(*worker)
        client = stack.enter_context(Client(scheduler_file=address, set_as_default=False))
        client.wait_for_workers(2, timeout=120)
        arguments = "simulate bosons --size 3 --beta 4 --chains 2 --thermalisation 600 --mu 0.4"
        arguments += " --t mott=0.02 --t süperfluid=0.1 --samples 120 --chunk 2 --scheduler"
        driver = start(
            PROGRAMS / "phaselens", *arguments.split(), client.scheduler.address, "-o", path
        )
        wait_for(lambda: finished_chunks(path) > 10)
        os.kill(victim.pid, signal.SIGKILL)
        assert driver.wait(120) == 0
        xr.testing.assert_identical(simulate(spins(), scheduler=client, chunk=7), simulate(spins()))
    xr.testing.assert_identical(open_dataset(path), simulate(bosons(60)))


def test_killing_the_driver_leaves_no_workers(tmp_path):
    arguments = (
        "simulate ising --size 11 --scan 1 --scan-realizations 9000 --chunk 2 --workers 2 -o"
    )
    with subprocess.Popen([PROGRAMS / "phaselens", *arguments.split(), tmp_path / "a"]) as driver:
        wait_for(lambda: finished_chunks(tmp_path / "a"))
        children = psutil.Process(driver.pid).children()
        driver.kill()
    assert len(children) >= 2
    wait_for(lambda: not any(c.is_running() and c.status() != "zombie" for c in children), 30)


def test_other_parameters_are_refused_by_name(tmp_path):
    simulate(spins(), tmp_path / "a")
    with pytest.raises(ValueError, match="field is 0.6 there and 0.7 here"):
        simulate(spins(field=0.7), tmp_path / "a")


def test_a_second_run_is_kept_out(tmp_path):
    with Store(tmp_path / "a").claimed(spins(), 10), pytest.raises(OSError, match="Another run"):
        simulate(spins(), tmp_path / "a")


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").write_text("years of work")
    with pytest.raises(FileExistsError):
        simulate(spins(), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_a_run_too_large_for_the_disk_is_refused(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(OSError, match="1 kB is free"):
        simulate(spins(), tmp_path / "a")


def test_a_lost_chunk_is_not_read_as_numbers(tmp_path):
    simulate(bosons(), tmp_path / "a")
    next(path for path in (tmp_path / "a/frames/c").rglob("*") if path.is_file()).unlink()
    with pytest.raises(ValueError, match="lost the file frames"):
        open_dataset(tmp_path / "a")


def test_a_newer_format_is_refused(tmp_path):
    save_dataset(
        simulate(spins(), tmp_path / "a").assign_attrs(format_version=2), tmp_path / "b.nc"
    )
    manifest = tmp_path / "a/phaselens_progress/manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 2}))
    for name in ("a", "b.nc"):
        with pytest.raises(ValueError, match="format version 2.*Upgrade"):
            open_dataset(tmp_path / name)


def test_netcdf_keeps_complex_values_names_and_any_attribute(tmp_path):
    dataset = simulate(spins(amplitudes=True, disorder={"a": (0, 1), "ünïcode " * 9: (2, 3)}))
    dataset["amplitude"] = dataset.amplitude * 1j
    dataset.attrs |= {"options": {"a": None}, "flag": True, "seed": 2**100}
    save_dataset(dataset, tmp_path / "a.nc")
    xr.testing.assert_identical(open_dataset(tmp_path / "a.nc"), dataset)
    with pytest.raises(FileExistsError):
        save_dataset(dataset, tmp_path / "a.nc")
