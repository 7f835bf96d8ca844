import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from toy_models import ising_snapshots

from phaselens.physics import open_dataset
from phaselens.physics.examples.systems import EXAMPLES
from phaselens.reports.cli import main
from phaselens.reports.cli.demo import DEMOS

WINDOWS = "--window 'ordered:T<=2' --window 'disordered:T>=3'"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def numbers(path):
    return json.loads(Path(path).read_text())


def write_table(name, size=6):
    temperatures = np.repeat(np.linspace(1.6, 3.6, 11).round(1), 60)
    spins = ising_snapshots(temperatures, size=size).reshape(len(temperatures), -1)
    table = pd.DataFrame(spins).add_prefix("s").assign(T=temperatures)
    table.to_csv(name, index=False)
    return table


def test_the_demo_finds_the_ipr():
    assert "inverse participation ratio" in run("demo -o out")
    assert numbers("out/results.json")["test_accuracy"] > 0.98
    assert "--overwrite" in run("demo -o out", status=2)


@pytest.mark.parametrize("model", ["ising", "heisenberg"])
def test_simulate_then_info_then_explain(model):
    windows = "--disorder thermal=0.1:0.6 --disorder localized=8:10"
    run(
        f"simulate {model} --size 6 {windows} --realizations 300 --scan 0:6:4 "
        "--scan-realizations 30 -o a"
    )
    assert "720 of 720 samples: complete" in run("info a")
    run("explain a -o out --no-controls --save-model svm.npz")
    run("explain a -o again --no-controls --model svm.npz")
    first, second = (numbers(f"{name}/results.json") for name in ("out", "again"))
    assert first["test_accuracy"] == second["test_accuracy"] > 0.85
    assert first["command"] == "phaselens explain a -o out --no-controls --save-model svm.npz"


def test_bosons_from_simulation_to_report():
    output = run(
        "simulate bosons --size 4 --beta 10 --t mott=0.01 --t superfluid=0.1 --mu 0.4 "
        "--samples 300 -o a.nc"
    )
    assert "superfluid_density" in output
    assert open_dataset("a.nc").frames.shape == (600, 9, 4, 4)
    run("explain a.nc -o out --no-controls")
    result = numbers("out/results.json")
    assert result["split_by"] == "Markov chain"
    assert result["test_accuracy"] > 0.95
    assert "Shapley" in Path("out/report.html").read_text(encoding="utf-8")


def test_a_users_table_with_windows():
    write_table("spins.csv")
    run(f"explain spins.csv {WINDOWS} --lattice 6x6 -o out")
    assert numbers("out/results.json")["best_observable"] == "magnetization_squared"


def test_repeating_the_model_compares_them():
    write_table("spins.csv")
    run(f"explain spins.csv {WINDOWS} --model quadratic --model rbf --no-controls -o out")
    found = numbers("out/results.json")
    assert [each["best_observable"] for each in found["models"].values()] == [
        "magnetization_squared"
    ] * 2
    assert "How far they agree" in Path("out/report.html").read_text(encoding="utf-8")


def test_the_demo_of_an_example():
    assert "computes the plaquette" in run("demo --system gauge -o out")
    found = numbers("out/results.json")
    assert (found["status"], found["formula"]) == ("explained", "f = −P")
    assert set(EXAMPLES) == set(DEMOS.values())


def test_scan_extrapolates_over_sizes():
    for size in (6, 8):
        write_table(f"{size}.csv", size)
    assert "1/L → 0" in run(f"scan 6.csv --also 8.csv {WINDOWS} -o out")
    assert open_dataset("out/scan.nc").probability.sizes == {"size": 2, "T": 11}
    assert Path("out/scan.pdf").read_bytes().startswith(b"%PDF")


def test_scan_without_labels():
    temperatures = np.repeat(np.arange(10.0), 100)
    spins = ising_snapshots(np.where(temperatures < 3.5, 1.5, 5.0))
    np.savez("spins.npz", spins=spins, T=temperatures)
    assert "peaks at T = 3.5" in run("scan spins.npz --confusion --along T -o out")
    assert numbers("out/scan.json")["peak"] == 3.5


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("explain missing.csv", "missing.csv does not exist"),
        ("explain spins.csv", "--label"),
        ("explain spins.csv --label colour", "no column, array or file 'colour'"),
        ("explain spins.csv --window 'all:T>0'", "one class only"),
        ("explain spins.csv --window 'a:T<3' --window 'b:T>2'", "overlap"),
        (f"explain spins.csv {WINDOWS} --lattice 5x5", "25 sites"),
        (f"explain spins.csv {WINDOWS} --model forest", "model must be one of"),
        (f"explain spins.csv {WINDOWS} --site-type vector", "components"),
        (f"explain nan.csv {WINDOWS}", "Line 5 of nan.csv"),
        ("simulate ising --size 40 --scan 1 -o a", "size must be"),
        ("simulate ising --size 6 --disorder thermal -o a", "PHASE=LOW:HIGH"),
        ("simulate ising --size 6 --scan 1 -o spins.csv", "not a phaselens store"),
        ("simulate bosons --size 3 --beta 1 --t -0.1 --mu 0 -o a", "sign problem"),
        ("figures qmc 9", "no figure 9"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(line, message):
    table = write_table("spins.csv")
    table.assign(s3=table["s3"].mask(table.index == 3)).to_csv("nan.csv", index=False)
    assert message in run(line, status=2)
    assert sorted(path.name for path in Path().iterdir()) == ["nan.csv", "spins.csv"]
