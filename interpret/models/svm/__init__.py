"""The support-vector machine, solved through its dual."""
