"""From cells to a float32 matrix: recipe, parsing, column plan and encoding."""
