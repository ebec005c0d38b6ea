"""Decoding of network output into words."""
