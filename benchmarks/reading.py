"""Time read_data beside bare pandas, and how soon it refuses. Run: python benchmarks/reading.py"""

import json
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from phaselens.physics import read_data


def seconds(job: Callable[[], object]) -> float:
    start = time.process_time()
    with suppress(ValueError):
        job()
    return time.process_time() - start


def main(folder: Path) -> None:
    rng = np.random.default_rng(0)

    def table(sites: np.ndarray) -> pd.DataFrame:
        steps = np.repeat(np.linspace(1, 4, 20).round(3), len(sites) // 20)
        labels = np.where(steps < 2.3, "cold", "hot")
        return pd.DataFrame(sites).add_prefix("s").assign(T=steps, label=labels)

    spins = table(rng.choice([-1, 1], (100_000, 256)))
    angles = table(rng.uniform(0, 2 * np.pi, (20_000, 256)).round(6))
    shots = table(rng.integers(2**40, size=(500_000, 1))).rename(columns={"s0": "bitstring"})
    shots["bitstring"] = shots["bitstring"].map("{:040b}".format)
    bare = spins.assign(label=(spins["label"] == "hot") * 1)
    cases = {
        "100,000 x 256 spins": (spins, True, {}),
        "the same, no header": (bare, False, {"header": None}),
        "20,000 x 256 angles": (angles, True, {}),
        "500,000 bitstrings": (shots, True, {"dtype": {"bitstring": str}}),
    }
    path = folder / "table.csv"
    for name, (frame, header, options) in cases.items():
        frame.to_csv(path, index=False, header=header)
        assert read_data(path).sizes["sample"] == len(frame)
        jobs = (partial(read_data, path), partial(pd.read_csv, path, **options))
        ours, theirs = np.min([[seconds(job) for job in jobs] for _ in range(3)], axis=0)
        with path.open("a") as file:
            file.write("1,1\n")
        print(
            f"{name}: {ours:.2f} s, pandas {theirs:.2f} s, ratio {ours / theirs:.2f};"
            f" a short last line is refused in {seconds(jobs[0]):.2f} s"
        )
    runs = [
        {"before": [1] * 40, "after": row} for row in rng.integers(2, size=(40_000, 40)).tolist()
    ]
    (path := folder / "shots.json").write_text(json.dumps({"shots": runs}))
    taken = seconds(partial(read_data, path, labelled=False))
    print(f"40,000 shots as JSON on one line: {taken:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
