"""Handwritten text recognition: a line detector, a line recognizer and a character n-gram model."""
