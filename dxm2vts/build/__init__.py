"""A corpus -> a dataset: plan what is missing, have workers make it, record it."""
