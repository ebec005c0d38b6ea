"""Edit and read one ingested volume through the API, as an editor and a viewer do."""


def import_text(server, *sources, **options):
    """Ingest only the text, and fail on any error."""
    progress = server.run_ingest(*sources, **{"steps": ["ocr"]} | options)
    assert (progress["state"], progress["errors"]) == ("done", [])
    return progress


def run_sync(server, *sources):
    response = server.client.post("/api/sync", json={"sources": sources})
    assert response.status_code == 202, response.text
    return server.wait_for_ingest(response.json()["id"])


def get_changes(progress):
    return {volume["label"]: volume["change"] for volume in progress["volumes"]}


def find_corrections(lines):
    return {index: line for index, line in enumerate(lines) if line.startswith("corrected")}


class VolumeClient:
    def __init__(self, server, progress, index=0):
        self.server, self.client = server, server.client
        self.id = progress["volumes"][index]["id"]
        self.manifest_url = progress["volumes"][index]["manifest"]

    def get_json(self, url):
        return self.client.get(url).raise_for_status().json()

    def list_canvases(self):
        return self.get_json(self.manifest_url)["items"]

    def list_page_numbers(self):
        return [int(page["annotations"][0]["id"].split("/")[-2]) for page in self.list_canvases()]

    def list_texts(self):
        return self.server.get_page_texts(self.manifest_url)

    def list_leaf_names(self):
        return [lines[0].split()[0] for lines in self.list_texts()]

    def list_corrections(self):
        """Return, for each canvas, its corrected lines as {line index: text}."""
        return list(map(find_corrections, self.list_texts()))

    def correct_line(self, position, text, line_index=2):
        """Return the line's URL."""
        annotation_page = self.list_canvases()[position]["annotations"][0]["id"]
        url = self.get_json(annotation_page)["items"][line_index]["id"]
        number, _, line_id = url.split("/")[-3:]
        path = f"/api/volumes/{self.id}/pages/{number}/lines/{line_id}"
        self.client.put(path, json={"text": f"corrected {text}"}).raise_for_status()
        return url

    def add_note(self, position, text, xywh="80,240,100,30"):
        """Return the note's URL."""
        target = f"{self.list_canvases()[position]['id']}#xywh={xywh}"
        note = {"type": "Annotation", "target": target, "body": {"value": text}}
        response = self.client.post(f"/iiif/{self.id}/annotations/", json=note)
        return response.raise_for_status().json()["id"]

    def list_unplaced(self):
        return self.get_json(f"/api/unplaced?volume={self.id}&limit=100")["unplaced"]

    def attach_page(self, number, target_number):
        path = f"/api/volumes/{self.id}/unplaced/{number}/attach"
        return self.client.post(path, json={"page": target_number})

    def is_public(self):
        return self.server.get_anonymously(self.manifest_url).status_code == 200
