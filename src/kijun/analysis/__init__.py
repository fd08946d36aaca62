"""Pure functions from ratings to reports: no I/O, no clock, no unseeded randomness."""
