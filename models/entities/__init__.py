"""Named entity recognition and entity resolution."""
