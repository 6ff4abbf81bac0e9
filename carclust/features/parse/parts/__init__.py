"""Cells that hold several values: sizes, amounts and lists."""
