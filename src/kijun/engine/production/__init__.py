"""Taking in production traffic: sampling it, rating it, and remembering what it showed."""
