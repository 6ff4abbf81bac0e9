"""Replaying a plan: from cells to values."""
