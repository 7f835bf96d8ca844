"""Dong, Pollmann and Zhang, arXiv:1806.00829: compressed world lines with a CNN."""
