"""The only layer that reads and writes users' files."""
