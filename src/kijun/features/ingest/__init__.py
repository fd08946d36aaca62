"""`init`, `add` and `sheet`: start a project and bring data into it."""
