"""Turn any model into a short formula, and test that formula by experiment."""
