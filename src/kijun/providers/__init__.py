"""The only layer that talks to models."""
