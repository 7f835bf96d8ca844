import json
import pickle

import numpy as np
import pytest
from sklearn.svm import SVC
from toy_models import planted_frames

from phaselens.interpret import (
    CNNClassifier,
    CNNRegressor,
    DualSVM,
    load_model,
    mlp,
    save_model,
    tensorial_svm,
)

FRAMES, LABELS = planted_frames(100, channel=0, channels=2, size=3)
ROWS = FRAMES.reshape(100, -1)


@pytest.mark.parametrize(
    ("model", "inputs", "method"),
    [
        (DualSVM(class_weight={0: 2.0}), ROWS, "decision_function"),
        (tensorial_svm((3, 3, 2), 2), ROWS, "decision_function"),
        (mlp(), ROWS, "predict_proba"),
        (CNNClassifier(max_epochs=1), FRAMES, "predict_proba"),
        (CNNClassifier(architecture="dense", max_epochs=1), FRAMES, "predict_proba"),
        (CNNRegressor(max_epochs=1), FRAMES, "predict"),
    ],
)
def test_a_saved_model_gives_the_same_answers(model, inputs, method, tmp_path):
    save_model(model.fit(inputs, LABELS), tmp_path / "model.npz")
    loaded = load_model(tmp_path / "model.npz")
    np.testing.assert_array_equal(getattr(loaded, method)(inputs), getattr(model, method)(inputs))


def test_nothing_is_pickled_or_unpickled(tmp_path):
    with pytest.raises(ValueError, match="without pickle"):
        save_model(SVC().fit(ROWS, LABELS), tmp_path / "model.npz")
    (tmp_path / "model.npz").write_bytes(pickle.dumps(DualSVM()))
    with pytest.raises(ValueError, match="is a pickle"):
        load_model(tmp_path / "model.npz")


def test_a_newer_format_is_refused(tmp_path):
    np.savez(tmp_path / "model.npz", header=json.dumps({"format_version": 2}))
    with pytest.raises(ValueError, match="format version 2"):
        load_model(tmp_path / "model.npz")
