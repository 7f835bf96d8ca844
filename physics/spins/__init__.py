"""Disordered spin chains: Hamiltonians, eigenstates, observables and ensembles."""
