"""Saints in litanies, calendars and suffrages."""

SAINTS_VERSION = "saints 1"
"""Part of the `entities` step's version. Change it with the gazetteer or the rules."""
