"""Create one of each kind of user edit through the API."""

from tests.support.volumes import add_volume

NAMES = {"James Cook": "PER", "Captain Cooke": "PER", "Plymouth": "LOC"}


def create_user_edits(context, client, admin_headers):
    """Return the volume's id. Afterwards, one page contains the word Endeavour."""
    texts = ["James Cook left Plymouth\nin the Endcavour", "Captain Cooke came home"]
    volume = add_volume(context, texts, names=NAMES)

    def send_request(method, path, body=None):
        response = client.request(method, path, json=body, headers=admin_headers)
        assert response.is_success, response.text
        return response.content and response.json()

    send_request("PUT", f"/api/volumes/{volume}/pages/1/lines/2", {"text": "in the Endeavour"})
    send_request(
        "POST", "/api/labels", {"label": "miniature", "pages": [{"volume": volume, "page": 2}]}
    )
    canvas = send_request("GET", f"/iiif/{volume}/manifest")["items"][0]["id"]
    note = {"type": "Annotation", "target": canvas, "body": {"value": "A gloss"}, "ours": [1]}
    send_request("POST", f"/iiif/{volume}/annotations/", note)
    entities = send_request("GET", "/api/entities?q=Cook")["entities"]
    first, last = sorted(entity["id"] for entity in entities)
    send_request("POST", f"/api/entities/{last}/merge", {"entities": [first]})
    collection = send_request("POST", "/api/collections", {"label": "Voyages"})["id"]
    send_request("PUT", f"/api/collections/{collection}/members/{volume}")
    send_request("POST", "/api/tokens", {"name": "cataloguer"})
    return volume
