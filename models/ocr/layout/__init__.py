"""Layout analysis of printed pages."""
