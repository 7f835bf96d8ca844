"""The models that we train, and one way to ask any fitted model."""
