"""A paper's numbers and claims beside ours."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from phaselens.interpret import Estimate


class Claim(NamedTuple):
    """``agrees`` is computed from our numbers. ``why`` is shown only where it is false."""

    subject: str
    paper: str
    ours: str
    samples: str
    agrees: bool
    why: str = ""


def estimates(values: Mapping[Any, Estimate], dim: str) -> xr.DataArray:
    """Label some estimates along a dimension."""
    labels = [(dim, list(values)), ("estimate", list(Estimate._fields))]
    return xr.DataArray(np.array(list(values.values())), labels)


def accuracy_claim(
    subject: str, published: float, ours: xr.DataArray, samples: str, why: str = ""
) -> Claim:
    """Two accuracies agree if their 95% intervals meet; the paper's is that of 4,500 samples."""
    estimate, margin = (
        Estimate(*ours.to_numpy()),
        1.96 * np.sqrt(published * (1 - published) / 4500),
    )
    agrees = estimate.low - margin <= published <= estimate.high + margin
    return Claim(subject, f"{published:.2%}", f"{estimate:.2%}", samples, bool(agrees), why)


def comparison_table(claims: Mapping[int, Iterable[Claim]]) -> str:
    """A Markdown table of each figure's claims."""
    rows = [("Figure", "Subject", "The paper", "Ours", "Samples", "Agree?"), ("---",) * 6]
    rows += [
        (str(number), *claim[:4], "yes" if claim.agrees else f"**No.** {claim.why}".strip())
        for number, own in claims.items()
        for claim in own
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)
