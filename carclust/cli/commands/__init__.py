"""The commands. Each passes its options to the stage of the same name, and shows the result."""
