"""One package for each feature: its command, its I/O, its pure analysis and its report."""
