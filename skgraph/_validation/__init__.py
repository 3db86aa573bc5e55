"""What ``X`` and ``y`` mean: sample parsers and target encoders."""
