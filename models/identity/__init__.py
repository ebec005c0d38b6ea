"""Decide which stored page corresponds to which canvas after a source has changed."""
