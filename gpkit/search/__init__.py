"""The default formula search: direct solvers and evolution, feeding one front."""
