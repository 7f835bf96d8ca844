"""Save and load models as plain arrays and JSON. Loading never runs code from the file."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import LabelBinarizer, StandardScaler

from phaselens.interpret.models.cnn.estimators import CNNClassifier, CNNRegressor
from phaselens.interpret.models.cnn.snapshots import SnapshotCNN
from phaselens.interpret.models.cnn.winding import WindingCNN
from phaselens.interpret.models.features import Monomials, PowerSpectrum, UniformScaler
from phaselens.interpret.models.lattice_terms import BestColumns, LatticeTerms, SiteEncoder
from phaselens.interpret.models.perceptron import Perceptron
from phaselens.interpret.models.svm.classifier import DualSVM
from phaselens.physics.dataset import FORMAT_VERSION, package_version, require_known_format
from phaselens.physics.files import replacing, require_plain_file

_KNOWN = (
    CNNClassifier,
    CNNRegressor,
    DualSVM,
    LabelBinarizer,
    BestColumns,
    LatticeTerms,
    MLPClassifier,
    Monomials,
    Perceptron,
    Pipeline,
    PowerSpectrum,
    SiteEncoder,
    SnapshotCNN,
    StandardScaler,
    UniformScaler,
    WindingCNN,
)
_CLASSES = {kind.__name__: kind for kind in _KNOWN}
# Rebuilt on use, tied to one machine, or needed only to go on training.
_TRANSIENT = {
    "network_",
    "device",
    "_optimizer",
    "_random_state",
    "_best_coefs",
    "_best_intercepts",
}


def save_model(model: Any, path: str | Path, *, overwrite: bool = False) -> None:
    """Write one of our models, or a pipeline of them, to an ``.npz`` file."""
    arrays: dict[str, Any] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            name = f"array{len(arrays)}"
            arrays[name] = np.array(value.tolist()) if value.dtype == object else value
            return {"array": name}
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, list | tuple):
            return {type(value).__name__: [encode(item) for item in value]}
        if isinstance(value, dict):
            return {"dict": [[encode(key), encode(item)] for key, item in value.items()]}
        if type(value) in _KNOWN:
            state = {name: item for name, item in vars(value).items() if name not in _TRANSIENT}
            return {"model": type(value).__name__, "state": encode(state)}
        if isinstance(value, str | int | float | None):
            return value
        raise ValueError(
            f"A {type(value).__name__} cannot be saved without pickle. These can:"
            f" {', '.join(_CLASSES)}."
        )

    header = {
        "format_version": FORMAT_VERSION,
        "phaselens_version": package_version(),
        "content": encode(model),
    }
    with replacing(Path(path), overwrite) as temporary, temporary.open("wb") as file:
        np.savez(file, header=json.dumps(header), allow_pickle=False, **arrays)


def load_model(path: str | Path) -> Any:
    """Read a file written by :func:`save_model`."""
    require_plain_file(Path(path))

    def decode(value: Any) -> Any:
        match value:
            case {"array": name}:
                return arrays[name]
            case {"list": items}:
                return [decode(item) for item in items]
            case {"tuple": items}:
                return tuple(decode(item) for item in items)
            case {"dict": items}:
                return {decode(key): decode(item) for key, item in items}
            case {"model": name, "state": state}:
                model: Any = _CLASSES[name].__new__(_CLASSES[name])
                vars(model).update(decode(state))
                if "device" in model._get_param_names():
                    model.device = None
                return model
        return value

    try:
        with np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
        header = json.loads(arrays["header"].item())
        version = header["format_version"]
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is not a model written by save_model.") from error
    require_known_format(version, path)
    return decode(header["content"])
