"""The model folder: manifest, atomic commits and the lock."""
