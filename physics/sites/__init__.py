"""What a site holds. A new type is one file, and one line in this table."""

import numpy as np

from phaselens.physics.sites.angle import Angle
from phaselens.physics.sites.base import SiteType
from phaselens.physics.sites.field import Field
from phaselens.physics.sites.ising import Ising
from phaselens.physics.sites.link import Link
from phaselens.physics.sites.occupation import Occupation
from phaselens.physics.sites.potts import Potts
from phaselens.physics.sites.recognition import recognise
from phaselens.physics.sites.vector import Vector

SITE_TYPES: dict[str, type[SiteType]] = {
    "ising": Ising,
    "occupation": Occupation,
    "potts": Potts,
    "angle": Angle,
    "vector": Vector,
    "field": Field,
    "link": Link,
}


def site_type_of(values: np.ndarray, name: str | None = None) -> SiteType:
    """The type of values of shape (sample, site, component): as named, or the one that fits."""
    name = name or recognise(values)
    if name not in SITE_TYPES:
        raise ValueError(f"site_type must be one of {', '.join(SITE_TYPES)}, not {name!r}.")
    return SITE_TYPES[name].of(values)
