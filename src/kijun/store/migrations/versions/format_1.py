"""The first format, from which later revisions start."""

revision = "1"
down_revision = None
