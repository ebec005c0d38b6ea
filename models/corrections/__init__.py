"""User corrections of a page, applied as an overlay on the models' output."""
