"""The text of a page as ALTO, hOCR, PAGE and plain text, in and out."""
