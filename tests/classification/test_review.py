import math
from importlib import import_module

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations
from msgspec.structs import replace
from sqlalchemy import insert, text

from store.corrections.operations import relabel_pages
from store.corrections.undo import undo_change
from store.page_contents import save_machine_classification
from store.pages import OUTDATED, list_pages, update_page
from store.review.features import list_user_labelled_pages
from store.review.quality import list_review_queue, update_volume_quality
from store.schema.core_tables import page_features
from store.volumes import delete_volume
from tests.support.classifier_images import extract_class_features, render_class_image
from tests.support.in_process_server import InProcessServer
from tests.support.mock_iiif_server import MockIiifServer
from tests.support.volumes import add_volume
from workers.pipeline.classification import classify_page
from workers.training.classifier import retraining

PAGE_KINDS = ("text", "text", "table", "table", "blank")


def add_classified_volume(context, number, private=False):
    """Add a volume with one classified page for each of `PAGE_KINDS`."""
    volume = add_volume(
        context, [None] * len(PAGE_KINDS), label=f"Volume {number}", private=private
    )
    model = context.model_registry.get_model("classifier", "manuscript")
    with context.database.write() as connection:
        for page, kind in zip(list_pages(connection, volume), PAGE_KINDS, strict=True):
            seed = 10 * number + page.position
            stored = extract_class_features(kind, seed)
            connection.execute(insert(page_features), {"page_id": page.id, "features": stored})
            prediction = classify_page(render_class_image(kind, seed), stored, model)
            save_machine_classification(connection, page.id, prediction)
        update_volume_quality(connection, volume, model)
    return volume


def load_pages(context, volume):
    with context.database.read() as connection:
        return list_pages(connection, volume)


def load_labels(context, volume):
    return [page.classification.label for page in load_pages(context, volume)]


def set_manual_labels(context, volume, positions, name):
    ids = [page.id for page in load_pages(context, volume) if page.position in positions]
    with context.database.write() as connection:
        return relabel_pages(connection, ids, name, "cataloguer")


def undo_changes(context, changes):
    with context.database.write() as connection:
        for change in changes:
            undo_change(connection, change, "cataloguer")


def post_retrain_request(client, admin_headers):
    return client.post(
        "/api/review/retrain", json={"classifier": "manuscript"}, headers=admin_headers
    )


def test_volume_quality_metrics(context, client):
    volume = add_volume(context, ["a b c", "a", None, None], classes=["text"] * 3 + ["binding"])
    add_classified_volume(context, 0, private=True)
    with context.database.write() as connection:
        for page, quality in zip(list_pages(connection, volume), (1.0, 0.6), strict=False):
            update_page(connection, page.id, quality=quality)
        update_volume_quality(
            connection, volume, context.model_registry.get_model("classifier", "manuscript")
        )
    (summary,) = client.get("/api/review/volumes").json()["volumes"]
    distance = 0.75 * math.log(0.75 / 0.788) + 0.25 * math.log(0.25 / 0.0209)
    metrics = [summary[name] for name in ("mean_score", "text_quality", "class_distance")]
    assert metrics == pytest.approx([0.9, 0.9, distance], abs=0.002)


def test_review_queue_lists_unlabelled_pages_by_ascending_score(context, client, editor_headers):
    volume = add_classified_volume(context, 0)
    assert client.get("/api/review/pages").status_code == 401
    queue = client.get("/api/review/pages", headers=editor_headers).json()["pages"]
    scores = [page["classification"]["score"] for page in queue]
    assert len(queue) == len(PAGE_KINDS)
    assert scores == sorted(scores)
    set_manual_labels(context, volume, [queue[0]["page"] - 1], "calendar")
    assert client.get("/api/review/pages", headers=editor_headers).json()["pages"] == queue[1:]
    texts = client.get("/api/review/pages?class=text", headers=editor_headers).json()["pages"]
    assert {page["classification"]["label"] for page in texts} == {"text"}


def test_clusters_group_similar_unlabelled_pages(context, client, editor_headers):
    def get_clusters(count):
        response = client.get(f"/api/review/clusters?count={count}", headers=editor_headers).json()
        return [
            [PAGE_KINDS[page["page"] - 1] for page in cluster["pages"]]
            for cluster in response["clusters"]
        ]

    assert get_clusters(3) == []
    volumes = [add_classified_volume(context, number) for number in range(2)]
    set_manual_labels(context, volumes[0], [0], "text")
    assert get_clusters(3) == [["table"] * 4, ["text"] * 3, ["blank"] * 2]
    assert sum(map(len, get_clusters(50))) == 9


def test_similar_pages_reflect_changes_and_exclude_private_volumes(context, client, editor_headers):
    def get_similar_pages(volume, headers=None):
        pages = client.get(f"/api/volumes/{volume}/pages/3/similar", headers=headers).json()[
            "pages"
        ]
        return [(page["volume"], PAGE_KINDS[page["page"] - 1]) for page in pages]

    first = add_classified_volume(context, 0)
    assert get_similar_pages(first)[0] == (first, "table")
    private_volume = add_classified_volume(context, 1, private=True)
    assert sorted(get_similar_pages(first, editor_headers)[:3]) == sorted(
        [(first, "table"), *[(private_volume, "table")] * 2]
    )
    assert {volume for volume, _ in get_similar_pages(first)} == {first}
    assert client.get(f"/api/volumes/{private_volume}/pages/3/similar").status_code == 404
    with context.database.write() as connection:
        delete_volume(connection, private_volume)
    assert len(get_similar_pages(first, editor_headers)) == len(PAGE_KINDS) - 1


def test_retraining_generalizes_and_preserves_manual_labels(
    context, client, admin_headers, editor_headers
):
    volumes = [add_classified_volume(context, number) for number in range(3)]
    assert "has a manual label" in post_retrain_request(client, admin_headers).text
    changes = [set_manual_labels(context, volume, [2, 3], "table") for volume in volumes[:2]]
    before = load_labels(context, volumes[2])
    bundled = context.model_registry.get_model("classifier", "manuscript")
    assert post_retrain_request(client, editor_headers).status_code == 403

    result = post_retrain_request(client, admin_headers).json()
    metrics = [result[name] for name in ("held_back", "before", "after", "reclassified")]
    assert metrics == [2, 0, 1, 15]
    assert load_labels(context, volumes[2]) == [*before[:2], "table", "table", before[4]]
    model = str(context.model_registry.get_model("classifier", "manuscript"))
    assert {page.steps["classify"] for page in load_pages(context, volumes[2])} == {model}

    # Add labels that contradict the images, and undo the labels that created the new class.
    later_changes = [set_manual_labels(context, volume, [0], "binding") for volume in volumes[:2]]
    undo_changes(context, changes)
    assert post_retrain_request(client, admin_headers).json()["saved"]
    classification = load_pages(context, volumes[0])[0].classification
    assert (classification.label, classification.creator) == ("binding", "cataloguer")
    assert "table" not in load_labels(context, volumes[2])

    undo_changes(context, later_changes)
    assert "original classifier" in post_retrain_request(client, admin_headers).json()["message"]
    assert context.model_registry.get_model("classifier", "manuscript") == bundled
    assert load_labels(context, volumes[2]) == before


@pytest.mark.parametrize("database_url", [None])
def test_labels_of_one_volume_replace_classifier_only_after_a_test(context, monkeypatch):
    def retrain_classifier():
        return retraining.retrain_classifier(context.database, context.model_registry, "manuscript")

    set_manual_labels(context, add_classified_volume(context, 0), [2, 3], "table")
    result = retrain_classifier()
    assert (result.saved, result.after) == (False, None)
    monkeypatch.setattr(retraining, "_MIN_LABELS_IN_ONE_VOLUME", 2)
    result = retrain_classifier()
    assert (result.saved, result.held_back) == (True, 1)


def test_retraining_is_discarded_if_accuracy_decreases(context, client, admin_headers):
    volumes = [add_classified_volume(context, number) for number in range(2)]
    set_manual_labels(context, volumes[0], [0, 1, 2], "text")
    set_manual_labels(context, volumes[1], [0, 1], "miniature")
    bundled = context.model_registry.get_model("classifier", "manuscript")
    result = post_retrain_request(client, admin_headers).json()
    assert result["after"] < result["before"]
    assert (result["saved"], context.model_registry.get_model("classifier", "manuscript")) == (
        False,
        bundled,
    )


def test_retraining_keeps_outdated_page_pending(context, client, admin_headers):
    volume = add_classified_volume(context, 0)
    for labelled_volume in (volume, add_classified_volume(context, 1)):
        set_manual_labels(context, labelled_volume, [2], "table")
    with context.database.write() as connection:
        update_page(connection, list_pages(connection, volume)[0].id, steps={"classify": OUTDATED})
    assert post_retrain_request(client, admin_headers).json()["reclassified"] == 2 * len(PAGE_KINDS)
    assert load_pages(context, volume)[0].steps["classify"] == OUTDATED


def test_changing_classifier_needs_no_image_unless_reprocessing():
    with MockIiifServer() as iiif_server, InProcessServer() as server:
        source = iiif_server.add_volume("v", [render_class_image("blank")])

        def ingest_volume(**options):
            (volume,) = server.run_ingest(source, steps=["classify"], **options)["volumes"]
            (job,) = server.pop_page_jobs()
            return load_labels(server.context, volume["id"]), job.image is not None

        assert ingest_volume(classifier="manuscript") == (["white-page"], True)
        assert ingest_volume(classifier="print") == (["blank"], False)
        assert ingest_volume(reprocess=True) == (["blank"], True)


def test_user_labels_are_identified_by_flag_and_not_by_score(context):
    volume = add_classified_volume(context, 0)
    change = set_manual_labels(context, volume, [1], "calendar")
    pages = load_pages(context, volume)
    with context.database.write() as connection:
        certain = replace(pages[0].classification, score=1.0)
        save_machine_classification(connection, pages[0].id, certain)
        assert [page.id for page in list_user_labelled_pages(connection)] == [pages[1].id]
        queued = {page.id for page in list_review_queue(connection)}
        assert queued == {page.id for page in pages} - {pages[1].id}
        undo_change(connection, change, "cataloguer")
        assert list_user_labelled_pages(connection) == []
        assert len(list_review_queue(connection)) == len(pages)


def test_migration_flags_user_labels_of_first_release(context):
    volume = add_classified_volume(context, 0)
    set_manual_labels(context, volume, [1, 3], "calendar")
    with context.database.write() as connection:
        expected = list_user_labelled_pages(connection)
        connection.execute(text("ALTER TABLE pages DROP COLUMN has_user_label"))
        with Operations.context(MigrationContext.configure(connection)):
            import_module("migrations.versions.0002_user_label_flag").upgrade()
    with context.database.read() as connection:
        assert len(expected) == 2
        assert list_user_labelled_pages(connection) == expected
        assert len(list_review_queue(connection)) == len(PAGE_KINDS) - 2
