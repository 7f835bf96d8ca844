import gc
import os

# The tests run in parallel, one to a core.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"
os.environ["MPLBACKEND"] = "agg"
# With PyTorch loaded, looking for cycles as often as usual takes 6% of the time.
gc.set_threshold(50_000)

import pytest
from hypothesis import settings

from phaselens.interpret import explain
from phaselens.physics import SpinEnsemble, simulate

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def states():
    """Labelled eigenstates of seven spins, and a scan between the phases."""
    plan = SpinEnsemble(
        "ising",
        size=7,
        disorder={"thermal": (0.1, 0.2), "localized": (8, 10)},
        energy_densities=[19 / 60, 59 / 60],
        realizations=700,
        scan=[0, 1, 2, 3, 5, 7],
        scan_realizations=60,
    )
    return simulate(plan, workers=1)


@pytest.fixture(scope="session")
def localization(states):
    return explain(states)
