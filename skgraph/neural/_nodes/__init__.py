"""The networks whose samples are nodes."""
