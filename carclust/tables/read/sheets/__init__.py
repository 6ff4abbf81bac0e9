"""Workbooks: their sheets, and the formats that give their numbers meaning."""
