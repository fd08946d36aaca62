"""Making calls to judges and systems, many at a time, and storing each answer."""
