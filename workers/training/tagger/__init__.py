"""Training of named entity taggers."""
