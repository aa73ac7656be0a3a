"""The exact engine: induction with Z3, for piecewise-affine discrete loops."""
