"""The methods that train a network: DEC, IDEC and AE-KFC."""
