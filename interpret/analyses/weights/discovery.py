"""Break a quadratic form into a few terms that a physicist can read."""

import math
from dataclasses import dataclass, replace

import numpy as np
import scipy.fft
import xarray as xr
from scipy.sparse.linalg import LinearOperator, eigsh

from phaselens.interpret.analyses.weights.form import QuadraticForm
from phaselens.interpret.estimates import Bootstrap, Estimate, interval, ratio
from phaselens.interpret.models.features import fourier_modes, half_grid
from phaselens.physics.lattice.momenta import momentum_name

_MAX_TERMS = 4
_ENOUGH = 0.9
_LEGEND = {
    "identity": "",
    "momentum": "S(k) = |Σ_r x_r exp(−i k·r)|² / N²",
    "distance": "C(d) = Σ_r x_r · x_(r+d) / N",
    "modes": "v_n is the n-th leading eigenvector of the weights",
}


@dataclass(frozen=True)
class Discovery:
    """A short formula for a model, and the ``share`` of the decision's variance that it carries.

    ``parts`` has the leading ``eigenvalue`` and ``eigenvector`` of the weights less their
    ``identity`` part, and on a lattice their ``momentum_profile`` and ``distance_profile``.
    """

    formula: str
    legend: str
    share: Estimate
    terms: dict[str, float]
    parts: xr.Dataset

    def __repr__(self) -> str:
        legend = f", where {self.legend}" if self.legend else ""
        return f"{self.formula}{legend}. This carries {self.share:.0%} of the decision's variance."


_Terms = tuple[list[str], np.ndarray, np.ndarray]  # names, coefficients, values by sample


def discover(
    form: QuadraticForm,
    X: np.ndarray,
    shape: tuple[int, ...] | None = None,
    groups: np.ndarray | None = None,
    *,
    symbol: str = "x",
    family: str | None = None,
) -> Discovery:
    """Find the shortest formula that carries 90% of the decision on the held-out rows ``X``.

    The coefficients are the model's own, and only the constant is fitted. The terms are the
    identity part, the linear part, and then leading eigenvectors or, given the lattice's
    ``shape`` (with the number of components last), single momenta or single distances.
    ``family`` fixes which: "identity" (none), "modes", "momentum" or "distance".
    """
    rows = np.asarray(X, dtype=float).reshape(len(X), -1)
    decision = form(rows)
    if shape is None and form.is_mirrored:
        form = form.folded()
        identity = 2 * float(form.diagonal.mean())
        squares, rows = np.vecdot(rows, rows), (rows + rows[:, ::-1])[:, : len(form.labels)]
    else:
        identity, squares = form.mean_diagonal, np.vecdot(rows, rows)
    level = form.mean_diagonal
    mean_slope = form.linear_terms.mean()
    common = [f"Σ {symbol}²", f"Σ {symbol}", f"(l·{symbol})"]
    rest = form.linear_terms - mean_slope
    length = np.linalg.norm(rest) or 1.0
    shared = (
        common,
        np.array([identity, mean_slope, length]),
        np.column_stack([squares, rows.sum(axis=1), rows @ rest / length]),
    )

    values, vectors = _leading_modes(form, level)
    parts = xr.Dataset(
        {
            "identity": identity,
            "eigenvalue": ("mode", values),
            "eigenvector": (("mode", "basis"), vectors),
        },
        {"basis": form.labels},
        {"positive": form.positive},
    )
    families: dict[str, _Terms] = {"identity": ([], np.zeros(0), np.zeros((len(rows), 0)))}
    if shape is not None:
        profiles, lattice_families = _lattice_terms(form, rows, shape, level)
        parts, families = parts.assign(profiles), families | lattice_families
    families["modes"] = (
        [f"(v_{n + 1}·{symbol})²" for n in range(len(values))],
        values,
        (rows @ vectors.T) ** 2,
    )

    bootstrap = Bootstrap(
        np.arange(len(rows)) if groups is None else groups, np.random.default_rng(0)
    )
    found = [
        _shortest(decision, shared, terms, _LEGEND[name], parts, bootstrap)
        for name, terms in families.items()
        if name == family or family not in families
    ]
    # Each further term must earn its place, but an exact formula beats a shorter likeness.
    return max(
        found,
        key=lambda each: (
            min(each.share.value, _ENOUGH + 0.07)
            + 0.2 * (each.share.value > 0.9999)
            - 0.03 * len(each.terms)
            - 0.05 * ("v_" in each.formula)
        ),
    )


def _leading_modes(form: QuadraticForm, level: float) -> tuple[np.ndarray, np.ndarray]:
    size = len(form.labels)
    if size <= 256 or not (len(form.vectors) or form.operator):
        count = size if size <= 256 else _MAX_TERMS
        values, vectors = np.linalg.eigh(
            form.times(np.eye(count, size))[:, :count] - level * np.eye(count)
        )
        vectors = np.pad(vectors, ((0, size - count), (0, 0)))
    else:
        operator = LinearOperator((size, size), lambda x: form.times(x) - level * x, dtype=float)
        start = np.random.default_rng(0).standard_normal(size)
        values, vectors = eigsh(operator, _MAX_TERMS, v0=start, tol=1e-2 if form.operator else 1e-4)
    order = np.argsort(-np.abs(values))[:_MAX_TERMS]
    return values[order], vectors.T[order]


def _lattice_terms(
    form: QuadraticForm, rows: np.ndarray, shape: tuple[int, ...], level: float
) -> tuple[dict[str, xr.DataArray], dict[str, _Terms]]:
    """The part of the form that is the same at every site, by momentum and by distance."""
    extent, sites, components = shape[:-1], math.prod(shape[:-1]), shape[-1]
    half = half_grid(extent)
    copies = np.where(np.any(2 * half % extent, axis=1), 2, 1)  # k and -k, or d and -d

    def power(vectors: np.ndarray) -> np.ndarray:
        """|x(k)|² on the whole grid of momenta."""
        own = (np.abs(fourier_modes(vectors.reshape(-1, *shape))) ** 2).sum(axis=-1)
        grid = np.empty((len(own), *extent))
        grid[:, *half.T] = grid[:, *(-half).T] = own
        return grid

    by_momentum = np.zeros(extent) - level * sites
    if len(form.vectors):
        by_momentum += (
            np.tensordot(form.coefficients, power(form.vectors), 1) * sites**2 / components
        )
    if form.operator:
        centre = np.zeros((components, *shape))
        for component, impulse in enumerate(centre):
            impulse[(*np.array(extent) // 2, component)] = 1
        row = np.einsum(
            "a...a->...", form.times(centre.reshape(components, -1)).reshape(centre.shape)
        )
        by_momentum += scipy.fft.fftn(scipy.fft.ifftshift(row)).real * sites / components
    by_distance = scipy.fft.ifftn(by_momentum).real
    structure = power(rows)
    correlation = scipy.fft.fftn(structure, axes=range(1, structure.ndim)).real

    axes = (
        list("zyx")[-len(extent) :] if len(extent) <= 3 else [f"a{n}" for n in range(len(extent))]
    )
    steps = [scipy.fft.fftshift(scipy.fft.fftfreq(size, 1 / size)) for size in extent]
    profiles = {
        "momentum_profile": xr.DataArray(
            scipy.fft.fftshift(by_momentum),
            [(f"k_{a}", 2 * np.pi * s / len(s)) for a, s in zip(axes, steps, strict=True)],
        ),
        "distance_profile": xr.DataArray(
            scipy.fft.fftshift(by_distance),
            [(f"d_{a}", s) for a, s in zip(axes, steps, strict=True)],
        ),
    }
    signed = np.where(half > np.array(extent) // 2, half - extent, half)
    families = {
        "momentum": (
            [f"S({momentum_name(2 * np.pi * (n / extent)[::-1])})" for n in signed],
            copies * by_momentum[*half.T],
            structure[:, *half.T],
        ),
        "distance": (
            [f"C({', '.join(map(str, n[::-1]))})" for n in signed],
            copies * by_distance[*half.T],
            correlation[:, *half.T],
        ),
    }
    return profiles, families


def _shortest(
    decision: np.ndarray,
    shared: _Terms,
    own: _Terms,
    legend: str,
    parts: xr.Dataset,
    bootstrap: Bootstrap,
) -> Discovery:
    names, coefficients = shared[0] + own[0], np.concatenate([shared[1], own[1]])
    contributions = np.hstack([shared[2], own[2]]) * coefficients
    means = contributions.mean(axis=0)
    contributions -= means
    residual, sizes = decision - decision.mean(), (contributions**2).sum(axis=0)
    chosen: list[int] = []
    total = residual @ residual
    while len(chosen) < _MAX_TERMS:
        gains = 2 * residual @ contributions - sizes
        gains[chosen] = -np.inf
        if chosen and gains.max() <= 0.02 * total:
            break
        chosen.append(int(gains.argmax()))
        residual = residual - contributions[:, chosen[-1]]
    terms = {names[index]: float(coefficients[index]) for index in chosen}
    text = " ".join(f"{value:+.3g} {name}" for name, value in terms.items())
    text = f"{text} {decision.mean() - means[chosen].sum():+.3g}".replace(" +", " + ").replace(
        " -", " − "
    )
    notes = [legend] if max(chosen) >= len(shared[0]) else []
    notes += (
        ["l is the unit vector along the uneven part of the linear weights"] if 2 in chosen else []
    )
    together = np.zeros(len(decision))
    share = 1 - ratio(bootstrap.scatter(residual, together), bootstrap.scatter(decision, together))
    return Discovery(
        f"f ≈ {text.removeprefix('+')}", " and ".join(notes), interval(share), terms, parts
    )


def discover_tensor(
    form: QuadraticForm, monomials: np.ndarray, names: np.ndarray, groups: np.ndarray
) -> Discovery:
    """:func:`discover` for a model on :class:`Monomials`, whose identity part is Tr T²."""
    found = discover(replace(form, labels=names), monomials, groups=groups, symbol="T")
    rank = names[0].count("·") + 1
    legend = f"T is the mean over sites of the rank-{rank} tensor {'⊗'.join('s' * rank)}"
    if rank == 2:
        legend += ", so that Σ T² is Tr Q² of the quadrupolar tensor, plus a constant"
    return replace(found, legend=" and ".join(filter(None, [legend, found.legend])))
