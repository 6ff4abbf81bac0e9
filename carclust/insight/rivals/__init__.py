"""Each product's nearest other products, and how they differ from it."""
