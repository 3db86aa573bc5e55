"""What is written to disk: pickles and their migrations, archives, mapped arrays."""
