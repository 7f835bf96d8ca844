"""What opens a model. Each analysis says whether it applies, and returns a finding."""
