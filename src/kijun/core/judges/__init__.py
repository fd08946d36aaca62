"""Live judges: their contracts, what they are asked, and how their replies are read."""
