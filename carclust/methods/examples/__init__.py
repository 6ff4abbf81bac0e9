"""Spreading a user's answers over the rows, and choosing the rows to ask about."""
