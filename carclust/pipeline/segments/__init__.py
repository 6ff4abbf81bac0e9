"""The segments that users see, on top of a method's clusters."""
