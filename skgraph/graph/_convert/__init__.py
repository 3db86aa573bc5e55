"""Making a graph's parts: from tables, from other libraries, and from a graph."""
