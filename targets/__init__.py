"""Templates and build glue for each target. Data only."""
