"""Why a row is in its segment, and not in the runner-up."""
