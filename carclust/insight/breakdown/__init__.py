"""The segments broken down by any column: `evaluate --by`."""
