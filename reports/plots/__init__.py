"""Plots. Each takes a labelled array and an optional ``ax``, computes nothing, and returns the axes."""
