"""`choose`: find the cheapest judge that is good enough."""
