"""The partition that the deep methods start from, and the evidence for each k."""
