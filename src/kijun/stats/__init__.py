"""Arrays in, estimates out. Nothing here knows about LLMs."""
