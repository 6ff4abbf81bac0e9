"""Deciding the column plan from a sample."""
