"""One module a table. Its docstring is the caption, and `run(bench)` yields the cells."""
