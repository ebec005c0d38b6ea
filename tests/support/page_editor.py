"""A client of the page editor's API, with a volume of its own."""

from store.page_contents import save_machine_content
from store.pages import get_page
from tests.support.volumes import add_volume

TEXT = "We left the harbonr of New\nYork with James Cook and\nhis crew in spring"
NAMES = {"James Cook": "PER", "New York": "LOC"}


class PageEditorClient:
    """Calls the page editor API on a new volume."""

    def __init__(self, context, client, headers):
        self.context, self.client, self.headers = context, client, headers
        self.volume = add_volume(context, [TEXT, None], names=NAMES)

    def send_request(self, method, path, page=1, status=200, if_match=None, **body):
        url = f"/api/volumes/{self.volume}/pages/{page}/{path}"
        headers = self.headers | ({"If-Match": if_match} if if_match else {})
        response = self.client.request(method, url, json=body or None, headers=headers)
        assert response.status_code == status, response.text
        return response.json()

    def get_lines(self, page=1):
        return [
            (line["id"], line["text"]) for line in self.send_request("GET", "text", page)["lines"]
        ]

    def get_names(self):
        return [(name["text"], name["type"]) for name in self.send_request("GET", "text")["names"]]

    def undo_change(self, state, status=204):
        response = self.client.post(f"/api/changes/{state['change']}/undo", headers=self.headers)
        assert response.status_code == status, response.text
        return response.text

    def count_search_hits(self, query):
        return self.client.get("/api/search", params={"q": query}).json()["total"]

    def save_ocr_result(self, content):
        with self.context.database.write() as connection:
            save_machine_content(connection, get_page(connection, self.volume, 1).id, content)
