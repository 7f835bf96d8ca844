"""Plots. Each draws a labelled array on an optional ``ax``, and computes nothing."""
