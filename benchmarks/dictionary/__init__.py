"""Dictionary learning and imputation."""
