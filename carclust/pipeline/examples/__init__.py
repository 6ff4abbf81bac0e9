"""Rows that the user has put in segments of their own."""
