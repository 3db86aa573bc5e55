"""Node types, relations and times, and the edges as each end sees them."""
