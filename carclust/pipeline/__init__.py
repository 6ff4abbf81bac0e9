"""The stages as plain functions: the Python API."""
