"""Small classical systems whose answers are known, for tutorials and tests."""
