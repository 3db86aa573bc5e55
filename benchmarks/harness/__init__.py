"""What all cases share. Nothing here imports a heavy library."""
