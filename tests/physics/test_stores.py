import errno
import fcntl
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
from unittest.mock import MagicMock

import distributed
import numpy as np
import psutil
import pytest
import xarray as xr
from distributed import Client, KilledWorker
from killable import start_command

from phaselens.physics import (
    BosonEnsemble,
    SpinEnsemble,
    as_hamiltonian,
    checks,
    open_dataset,
    save_dataset,
    simulate,
)
from phaselens.physics.runs import locks
from phaselens.physics.runs import store as storage
from phaselens.physics.runs.plan import Cost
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
    longer, spans = counting(plan(25))
    extended = simulate(longer, tmp_path / "a", workers=1)
    assert sum(stop - start for _, start, stop in spans) == sum(plan(15).lengths)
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
    arguments += " --chunk 2 --workers 2 -o"
    command = ["simulate", *arguments.split(), path]
    for attempt in range(10):
        goal = finished_chunks(path) + (attempt > 0)
        process = start_command(*command)
        wait_for(lambda goal=goal: path.exists() and finished_chunks(path) >= goal)
        time.sleep(chance.uniform(0, 0.04))
        os.kill(process.pid, signal.SIGINT if attempt == 5 else signal.SIGKILL)
        process.join()
        with pytest.raises(ValueError, match="unfinished|no samples yet|not a phaselens store"):
            open_dataset(path)
    subprocess.run([PROGRAMS / "phaselens", *command], check=True, capture_output=True)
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


def flip_a_bit(file, position=0.5):
    content = bytearray(file.read_bytes())
    content[int(position * len(content))] ^= 4
    file.write_bytes(content)


def cut_short(file):
    file.write_bytes(file.read_bytes()[:-3])


def empty(file):
    file.write_bytes(b"")


def counting(plan):
    """The plan, and the spans that it is asked to compute."""
    compute, spans = plan.compute, []
    plan.compute = lambda *arguments: spans.append(arguments[:3]) or compute(*arguments)
    return plan, spans


@pytest.mark.parametrize(
    ("plan", "file", "span"),
    [(spins, "probability/c/1/1/0", (1, 8, 16)), (bosons, "energy/c/2/1", (2, 4, 8))],
)
def test_damage_is_named_and_only_that_chunk_is_recomputed(plan, file, span, tmp_path):
    expected = simulate(plan(12), tmp_path / "a", chunk=4, workers=1)
    for harm in (flip_a_bit, cut_short, empty, Path.unlink):
        harm(tmp_path / "a" / file)
        with pytest.raises(ValueError, match=f"file {file}. Run the same"):
            open_dataset(tmp_path / "a")
        again, spans = counting(plan(12))
        again.cost = lambda: Cost(0, 0, 0)
        with pytest.warns(UserWarning, match=file):
            xr.testing.assert_identical(simulate(again, tmp_path / "a", workers=1), expected)
        assert spans == [span]


def test_no_flipped_bit_goes_unseen(tmp_path):
    simulate(spins(2), tmp_path / "a")
    for name in ("probability/c/0/0/0", "basis/c/0", "phaselens_progress/manifest.json"):
        file = tmp_path / "a" / name
        intact = file.read_bytes()
        for position in np.arange(10) / 10:
            flip_a_bit(file, position)
            with pytest.raises(ValueError, match="damaged"):
                open_dataset(tmp_path / "a")
            file.write_bytes(intact)


@pytest.mark.filterwarnings("ignore:Computing")
@pytest.mark.parametrize("name", ["basis/c", "basis", "ipr"])
def test_a_lost_array_is_made_again(name, tmp_path):
    expected = simulate(spins(2), tmp_path / "a")
    shutil.rmtree(tmp_path / "a" / name)
    with pytest.raises(ValueError, match=f"lost the file {name}"):
        open_dataset(tmp_path / "a")
    xr.testing.assert_identical(simulate(spins(2), tmp_path / "a"), expected)


def test_a_chain_with_a_damaged_state_goes_back_one_chunk(tmp_path):
    simulate(bosons(4, chains=1), tmp_path / "a", chunk=4, workers=1)
    flip_a_bit(tmp_path / "a/phaselens_progress/0-8")
    longer, spans = counting(bosons(6, chains=1))
    found = simulate(longer, tmp_path / "a", workers=1)
    assert sorted(spans) == [(0, 4, 8), (0, 8, 12), (1, 8, 12)]
    xr.testing.assert_identical(found, simulate(bosons(6, chains=1)))


@pytest.mark.parametrize(("code", "suffix"), [(errno.ENOSYS, "lock"), (errno.ENOLCK, "soft")])
@pytest.mark.filterwarnings("ignore:flock")
def test_a_run_killed_on_another_node_without_locks(code, suffix, tmp_path, monkeypatch):
    def no_locks(*_):
        raise OSError(code, "No locks here")

    monkeypatch.setattr(fcntl, "flock", no_locks)
    monkeypatch.setattr(locks, "_PATIENCE", 0.1)
    simulate(spins(2), tmp_path / "a")
    for name in ("run", "0"):
        (tmp_path / f"a/phaselens_progress/{name}.{suffix}").write_text("12345\nanother-node\n")
    with pytest.raises(OSError, match="delete") as refusal:
        simulate(spins(3), tmp_path / "a")
    Path(str(refusal.value).rpartition("delete ")[2].rstrip(".")).unlink()
    xr.testing.assert_identical(simulate(spins(3), tmp_path / "a"), simulate(spins(3)))


def test_workers_that_keep_dying_give_one_message(monkeypatch):
    def dying(*_, **__):
        raise KilledWorker("a task", None, 3)

    monkeypatch.setattr(distributed, "as_completed", dying)
    monkeypatch.setattr(distributed, "Client", MagicMock)
    with pytest.raises(OSError, match="died, 4 in all.*run the same command"):
        simulate(spins(2), scheduler=MagicMock())


@pytest.mark.parametrize(
    ("listing", "mount", "names"),
    [
        ("0::/slurm/job/step", "", ("memory.max", "memory.current", "inactive_file")),
        (
            "3:cpu:/\n4:memory:/slurm/job/step",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ),
    ],
)
def test_the_memory_guard_obeys_a_jobs_limit(listing, mount, names, tmp_path, monkeypatch):
    job = tmp_path / "sys/fs/cgroup" / mount / "slurm/job"
    for folder in (job / "step", tmp_path / "proc/self"):
        folder.mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text(listing)
    (job / "step" / names[0]).write_text("max")
    (job / names[0]).write_text("100000000")
    (job / names[1]).write_text("70000000")
    (job / "memory.stat").write_text(f"anon 50000000\n{names[2]} 20000000\n")
    monkeypatch.setattr(checks, "_SYSTEM", tmp_path)
    checks.require_memory(49e6, "This", "")
    with pytest.raises(MemoryError, match="50 MB is free"):
        checks.require_memory(51e6, "This", "")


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
