"""Finding stored ratings, and turning them into verdicts."""
