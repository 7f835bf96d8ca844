"""Results as plain JSON types."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import xarray as xr

from phaselens.interpret.analyses.formula.formula import Formula
from phaselens.interpret.estimates import Estimate

# Arrays for plotting, too long to belong among a report's numbers.
_BULK = {
    "points",
    "experiments",
    "examples",
    "drawings",
    "bases",
    "form",
    "model",
    "replicas",
    "block",
    "off_diagonal",
    "diagonal",
    "eigenvector",
    "alpha",
}


def plain(value: Any) -> Any:
    """Turn results into what ``json`` can write, without the arrays that are only plotted."""
    if isinstance(value, Estimate):
        return plain(value._asdict())
    if isinstance(value, Formula):
        return plain(value.to_dict())
    if is_dataclass(value):
        return {f.name: plain(getattr(value, f.name)) for f in fields(value) if f.name not in _BULK}
    if isinstance(value, xr.DataArray):
        return plain(value.to_dataset())
    if isinstance(value, xr.Dataset):
        kept = value.drop_vars([*_BULK, "basis", "row", "column"], errors="ignore").drop_dims(
            "sample", errors="ignore"
        )
        return plain(kept.attrs) | {
            str(name): plain(array.to_numpy()) for name, array in kept.variables.items()
        }
    if isinstance(value, dict):
        return {"all" if key is None else str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)
