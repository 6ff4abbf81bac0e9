"""What the segments mean: scores, profiles, names, drift, rivals and the report."""
