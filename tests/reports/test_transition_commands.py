import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from phaselens.physics import example, open_dataset, save_dataset
from phaselens.reports.cli import main

WINDOWS = "--window cold:T<2 --window hot:T>2.6"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line, status=0, **options):
    result = CliRunner(**options).invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def numbers(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def test_a_folder_of_several_sizes_gives_a_verdict_on_a_console_without_greek():
    Path("runs").mkdir()
    for size in (6, 10, 16):
        for temperature in np.linspace(1.8, 2.8, 11).round(2):
            data = example("ising", size=size, temperatures=temperature, samples=240, chains=1)
            np.save(f"runs/L={size}_T={temperature}.npy", data.configuration.values)
    printed = run(f"scan runs {WINDOWS} -o out", charset="cp1252")
    assert "with nu = " in printed
    assert "1/L -> 0" in printed
    found = numbers("out/scan.json")
    assert found["transition"] == "transition"
    assert found["critical_point"]["low"] < 2.269 < found["critical_point"]["high"]
    assert found["nu"].keys() == {"value", "low", "high"}
    assert open_dataset("out/scan.nc").ratio.sizes == {"size": 3, "T": 11}
    assert "collapsed with the power law form" in Path("out/scan.html").read_text(encoding="utf-8")


def test_one_size_is_undecided():
    save_dataset(example("paramagnet", size=6, samples=80), "spins.nc")
    assert "never a transition" in run("scan spins.nc -o out")
    found = numbers("out/scan.json")
    assert [found[key] for key in ("transition", "critical_point", "nu")] == [
        "undecided",
        None,
        None,
    ]
    assert "never a transition" in Path("out/scan.html").read_text(encoding="utf-8")


def test_a_diagram_lists_its_points_and_labels_the_data():
    grid = {"temperatures": [0.5, 0.8, 1.1, 3, 4, 5], "j2": [0, 0.1, 0.9, 1], "labelled": False}
    data = example("j1j2", size=8, samples=40, chains=1, **grid)
    save_dataset(data.rename(j2="<g>"), "spins.nc")
    assert "3 candidate phases" in run("diagram spins.nc --along T --by <g> --save-labelled -o out")
    phases = {(p["T"], p["<g>"]): p["phase"] for p in numbers("out/results.json")["points"]}
    assert len(phases) == 24
    assert [phases[0.5, 0], phases[0.5, 1], phases[5, 1]] == [
        "ferromagnet",
        "stripes",
        "paramagnet",
    ]
    assert open_dataset("out/labelled.nc").phase[0] == "ferromagnet"
    assert "<g>" not in Path("out/report.html").read_text(encoding="utf-8")
    assert "'h'" in run("diagram spins.nc --along h -o other", status=2)
