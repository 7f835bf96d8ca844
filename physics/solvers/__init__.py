"""Eigenpairs nearest to given energy densities, for any Hermitian operator."""
