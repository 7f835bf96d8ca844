"""Stochastic series expansion for lattice bosons."""
