"""The networks and their training: the only importer of MindSpore."""
