"""The perceptron of the first paper."""

from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline

from phaselens.interpret.models.features import UniformScaler


def mlp(hidden: int = 100, seed: int = 0) -> Pipeline:
    """A perceptron with one hidden layer of ReLUs, as in the appendix of Zhang, Wang and Wang."""
    return make_pipeline(
        UniformScaler(), MLPClassifier((hidden,), tol=1e-3, n_iter_no_change=5, random_state=seed)
    )
