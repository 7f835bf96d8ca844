"""Where a model changes its vote, and whether that is a transition."""
