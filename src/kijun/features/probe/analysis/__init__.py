"""Tests of a judge against itself: repeats, order, surface and self-preference."""
