"""One lattice for readers, observables, features, networks and Monte Carlo."""

from phaselens.physics.lattice.geometry import Cluster, Lattice, Point
from phaselens.physics.lattice.named import NAMED

__all__ = ["NAMED", "Cluster", "Lattice", "Point"]
