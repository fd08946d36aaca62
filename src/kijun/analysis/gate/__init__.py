"""The release gate: six ordered rules over evidence that a bundle can carry to any machine."""
