"""How far a judge is from people, and whether that is near enough."""
