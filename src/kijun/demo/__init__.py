"""A small example project, and the story that `kijun demo` tells in it."""
