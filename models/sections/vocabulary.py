"""The ids and display names of the sections and hours of a book of hours."""

SECTION_TITLES = {
    "calendar": "Calendar",
    "gospel-lessons": "Gospel Lessons",
    "obsecro-te": "Obsecro te",
    "o-intemerata": "O intemerata",
    "hours-of-the-virgin": "Hours of the Virgin",
    "hours-of-the-cross": "Hours of the Cross",
    "hours-of-the-holy-spirit": "Hours of the Holy Spirit",
    "hours-of-the-passion": "Hours of the Passion",
    "penitential-psalms": "Penitential Psalms",
    "litany": "Litany",
    "office-of-the-dead": "Office of the Dead",
    "suffrages": "Suffrages",
    "prayers": "Prayers",
    "other": "Other",
}
HOURS = ("matins", "lauds", "prime", "terce", "sext", "nones", "vespers", "compline")

_HOURS_WITHOUT_LAUDS = tuple(hour for hour in HOURS if hour != "lauds")
OFFICE_HOURS = {
    "hours-of-the-virgin": HOURS,
    "hours-of-the-cross": _HOURS_WITHOUT_LAUDS,
    "hours-of-the-holy-spirit": _HOURS_WITHOUT_LAUDS,
    "hours-of-the-passion": HOURS,
    "office-of-the-dead": ("vespers", "matins", "lauds"),
}
"""The sections that are divided into hours, each with its usual hours in their usual order."""
