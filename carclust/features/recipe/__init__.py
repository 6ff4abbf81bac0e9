"""The user's choices about a table, as TOML."""
