"""Agents' runs: reading their messages, counting their tool calls, and comparing trials."""
