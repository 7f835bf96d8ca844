"""A fitted model from an ONNX file, run by onnxruntime. The file holds no Python code."""

from pathlib import Path
from typing import Any

import numpy as np

from phaselens.interpret.models.feeding import in_batches
from phaselens.physics.files import require_plain_file

_TYPES = {"float": "float32", "double": "float64"}


class OnnxNetwork:
    """A function from samples to the graph's first output of floats."""

    def __init__(self, session: Any) -> None:
        self.session, self.inputs = session, session.get_inputs()
        self.__name__ = "ONNX model"
        if len(self.inputs) > 1:  # a model of a table, with one input for each column
            self.feature_names_in_ = [each.name for each in self.inputs]

    def __call__(self, samples: Any) -> np.ndarray:
        outputs = self.session.get_outputs()
        scores = [each for each in outputs if "float" in each.type or "double" in each.type]
        return self._run((scores or outputs)[0], samples)

    def _run(self, output: Any, samples: Any) -> np.ndarray:
        def run(batch: np.ndarray) -> np.ndarray:
            parts = [batch] if len(self.inputs) == 1 else batch.T[..., None]
            feeds = {
                each.name: np.ascontiguousarray(part, _TYPES.get(each.type[7:-1], each.type[7:-1]))
                for each, part in zip(self.inputs, parts, strict=True)
            }
            (result,) = self.session.run([output.name], feeds)
            if isinstance(result, list):  # of dictionaries, from class to score
                return np.array([[row[name] for name in sorted(row)] for row in result], np.float32)
            return np.asarray(result)

        size = next(iter(self.inputs[0].shape), None)
        fixed = size if isinstance(size, int) else 0
        return np.concatenate(in_batches(run, np.asarray(samples), fixed or 512, fixed > 0))


class OnnxClassifier(OnnxNetwork):
    """A graph that gives a label and then scores, as those from scikit-learn and boosters do."""

    def predict(self, samples: Any) -> np.ndarray:
        """The label of each sample."""
        return self._run(self.session.get_outputs()[0], samples)

    def decision_function(self, samples: Any) -> np.ndarray:
        """The scores or the probabilities of the classes, in their sorted order."""
        return self(samples)


def load_onnx(path: str | Path) -> OnnxNetwork:
    """Read a fitted model from an ONNX file, for :func:`explain`. Needs the extra ``onnx``."""
    try:
        import onnxruntime
    except ImportError as error:
        raise ImportError(
            'An ONNX file needs onnxruntime. Install it with: pip install ".[onnx]" in the'
            " phaselens folder, or pip install onnxruntime."
        ) from error
    require_plain_file(Path(path))
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # its errors reach us as exceptions, and need no second copy
    try:
        session = onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])
    except Exception as error:  # its exceptions share no other base class
        raise ValueError(f"{path} cannot be run as an ONNX model: {error}") from error
    first, *rest = session.get_outputs()
    labels = first.type.startswith(("tensor(int", "tensor(string", "tensor(bool"))
    return OnnxClassifier(session) if labels and rest else OnnxNetwork(session)
