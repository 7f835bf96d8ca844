"""The terms that a formula is made of."""
