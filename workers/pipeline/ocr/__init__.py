"""The OCR step and its engines."""
