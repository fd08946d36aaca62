"""`generate`: call the system under test."""
