"""Page classification inference: feature extraction, classifiers and similarity."""
