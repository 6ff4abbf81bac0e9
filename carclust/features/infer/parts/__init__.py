"""Deciding which columns hold several values a cell, and naming each."""
