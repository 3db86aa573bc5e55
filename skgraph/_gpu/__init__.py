"""torch on a device other than the CPU: choosing it, moving data, sparse products."""
