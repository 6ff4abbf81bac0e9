"""From values to the matrix that methods see."""
