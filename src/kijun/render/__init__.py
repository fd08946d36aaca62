"""A few blocks that describe a report, and a writer for each format."""
