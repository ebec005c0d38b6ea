"""Training of handwritten text recognition (HTR) models."""
