"""From a file, a stream or a DataFrame to batches of cells."""
