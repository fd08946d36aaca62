"""`estimate`: the pass rate that people would give."""
