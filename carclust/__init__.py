"""Turn a product table into named segments."""
