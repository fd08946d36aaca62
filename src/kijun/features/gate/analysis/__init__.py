"""From the evidence on a release and people's reviews to a decision."""
