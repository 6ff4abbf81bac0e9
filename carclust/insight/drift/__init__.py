"""Comparing a new table with the fitted one."""
