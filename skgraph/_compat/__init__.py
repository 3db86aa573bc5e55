"""The private names of other libraries that skgraph uses, a file for each library."""
