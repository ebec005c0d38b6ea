"""Facets and sorting by catalogue record, computed from the matching page count of each volume."""

from collections import Counter
from collections.abc import Mapping, Sequence

from manifests.catalog.dates import YearRange
from manifests.catalog.record import CatalogRecord
from store.search.query_nodes import DATE, LANGUAGE, ORIGIN

CATALOG_FACETS = (DATE, ORIGIN, LANGUAGE)

_BUCKET_WIDTHS = (1, 5, 10, 25, 50, 100, 250)
_MAX_BUCKET_COUNT = 12


def count_catalog_values(
    catalog: Mapping[str, CatalogRecord], volume_counts: Sequence[tuple[str, int]], size: int
) -> dict[str, list[tuple[str, int]]]:
    """Return the date histogram, and the `size` most frequent origins and languages."""
    origins: Counter[str] = Counter()
    languages: Counter[str] = Counter()
    ranges: Counter[YearRange] = Counter()
    for volume_id, page_count in volume_counts:
        if record := catalog.get(volume_id):
            for origin in record.origins:
                origins[origin] = origins.get(origin, 0) + page_count
            for language in record.languages:
                languages[language] = languages.get(language, 0) + page_count
            if record.years:
                ranges[record.years] = ranges.get(record.years, 0) + page_count
    return {
        DATE: _build_histogram(ranges),
        ORIGIN: origins.most_common(size),
        LANGUAGE: languages.most_common(size),
    }


def sort_volumes_by_date(
    catalog: Mapping[str, CatalogRecord], volume_counts: Sequence[tuple[str, int]], descending: bool
) -> list[tuple[str, int]]:
    """Sort by the middle of each volume's date range, with undated volumes last."""

    def get_sort_key(volume_count: tuple[str, int]) -> tuple[bool, int, str]:
        years = catalog.get(volume_count[0], CatalogRecord()).years
        return years is None, sum(years or ()) * (-1 if descending else 1), volume_count[0]

    return sorted(volume_counts, key=get_sort_key)


def _build_histogram(ranges: Mapping[YearRange, int]) -> list[tuple[str, int]]:
    """Count pages in every bucket that their range overlaps, as the `date` filter does.

    Buckets begin in years such as 1401, so that a century fills whole buckets.
    """
    if not ranges:
        return []
    first, last = min(ranges)[0] - 1, max(end for _, end in ranges) - 1
    width = next(
        (width for width in _BUCKET_WIDTHS if last // width - first // width < _MAX_BUCKET_COUNT),
        1000,
    )
    counts = dict.fromkeys(range(first // width, last // width + 1), 0)
    for (start, end), page_count in ranges.items():
        for bucket in range((start - 1) // width, (end - 1) // width + 1):
            counts[bucket] += page_count
    return [
        (f"{bucket * width + 1}-{(bucket + 1) * width}" if width > 1 else str(bucket + 1), count)
        for bucket, count in counts.items()
    ]
