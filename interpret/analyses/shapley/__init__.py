"""Shapley values of inputs and of hidden channels, with their sampling errors."""
