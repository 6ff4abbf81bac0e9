"""From batches of cells to a file."""
