"""The `status` command."""

from app.cli.output import format_progress, print_table
from app.context import AppContext
from store.ingest.ingests import list_ingests
from store.statistics import get_statistics
from store.volumes import list_volumes


def show_status() -> None:
    with AppContext().database.read() as connection:
        counts = get_statistics(connection)
        volumes = list_volumes(connection, include_private=True)
        ingests = list_ingests(connection, 10)
    summary = "; ".join(f"{name.replace('_', ' ')}: {count:,}" for name, count in counts.items())
    print(summary.capitalize())
    print_table(
        (
            "Volume",
            "Title",
            "Access",
            "Material",
            "Pages",
            "Mean score",
            "KL distance",
            "Text quality",
        ),
        [
            (
                volume.id,
                volume.label[:50],
                "private" if volume.private else "public",
                volume.material,
                volume.page_count,
                volume.mean_score,
                volume.class_distance,
                volume.text_quality,
            )
            for volume in volumes
        ],
    )
    print_table(
        ("Ingest", "Started (UTC)", "State", "Pages", ""),
        [
            (
                ingest.id,
                f"{ingest.created:%Y-%m-%d %H:%M}",
                ingest.state,
                f"{ingest.pages.finished_count:,}/{ingest.pages.total:,}",
                format_progress(ingest),
            )
            for ingest in ingests
        ],
    )
