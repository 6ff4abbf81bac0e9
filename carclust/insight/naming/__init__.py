"""Names for segments, made of claims that hold for most of their members."""
