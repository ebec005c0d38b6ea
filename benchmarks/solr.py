"""The baseline of the search benchmark: Solr on loopback, with a data directory's pages."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import msgspec

from app.context import AppContext
from models.page import ENTITY_TYPE_NAMES
from store.pages import stream_contents
from store.volumes import list_volumes
from tests.support.ports import find_free_port

FACETS = (*ENTITY_TYPE_NAMES.values(), "class", "volume")

_NAME_FIELDS = "".join(
    f'<field name="{name}" type="string" multiValued="true" stored="false"/>'
    for name in ENTITY_TYPE_NAMES.values()
)
# Offsets in the postings are Solr's fastest way to highlight.
_SCHEMA = f"""<schema name="pages" version="1.7">
  <uniqueKey>id</uniqueKey>
  <fieldType name="string" class="solr.StrField" docValues="true"/>
  <fieldType name="text" class="solr.TextField"><analyzer>
    <tokenizer name="standard"/><filter name="lowercase"/><filter name="asciiFolding"/>
  </analyzer></fieldType>
  <field name="id" type="string"/>
  <field name="text" type="text" storeOffsetsWithPositions="true"/>
  <field name="class" type="string" stored="false"/>
  <field name="volume" type="string" stored="false"/>
  {_NAME_FIELDS}
</schema>"""
_CONFIG = """<config>
  <luceneMatchVersion>LATEST</luceneMatchVersion>
  <schemaFactory class="ClassicIndexSchemaFactory"/>
  <query>
    <filterCache size="512"/><queryResultCache size="512"/><documentCache size="512"/>
    <enableLazyFieldLoading>true</enableLazyFieldLoading>
  </query>
  <requestHandler name="/select" class="solr.SearchHandler"/>
</config>"""


def wait_until_ready(url: str, process: subprocess.Popen) -> None:
    while process.poll() is None:
        try:
            if httpx.get(url, trust_env=False, timeout=60).is_success:
                return
        except httpx.TransportError:
            pass
        time.sleep(0.5)
    raise SystemExit(f"The server for {url} exited with status {process.returncode}.")


def build_query_parameters(query: str) -> dict[str, object]:
    """Request 20 ranked pages with snippets, an exact count and the facets of /api/search."""
    return {
        **{"q": query, "df": "text", "q.op": "AND", "rows": 20, "fl": "id,volume,class"},
        **{"hl": "true", "hl.fl": "text", "hl.fragsize": 180},
        **{"facet": "true", "facet.field": FACETS, "facet.limit": 10, "facet.mincount": 1},
    }


@contextmanager
def run_solr(directory: Path, context: AppContext, home_name: str = "home") -> Iterator[int]:
    """Run Solr with the pages of `context` and yield its port. Files are kept in `directory`."""
    install_directory, solr_home = directory / "program", directory / home_name
    if not install_directory.exists():
        install = ["micromamba", "create", "-y", "-q", "-p", install_directory, "-c", "conda-forge"]
        subprocess.run([*install, "apache-solr"], check=True)
    (conf := solr_home / "pages" / "conf").mkdir(parents=True, exist_ok=True)
    (conf / "schema.xml").write_text(_SCHEMA)
    (conf / "solrconfig.xml").write_text(_CONFIG)
    (solr_home / "pages" / "core.properties").touch()
    port = find_free_port()
    environment = os.environ | {
        "JAVA_HOME": str(install_directory / "lib" / "jvm"),
        "SOLR_HOST_BIND": "127.0.0.1",
        "SOLR_LOGS_DIR": str(solr_home / "logs"),
        "SOLR_LOG_LEVEL": "WARN",
        "SOLR_LOGS_REQUESTLOG_ENABLED": "false",
        "SOLR_HEAP": "1g",
    }
    start = [
        install_directory / "libexec/apache-solr/bin/solr",
        "start",
        "-f",
        "--user-managed",
        "--force",
    ]
    with (solr_home / "output").open("w") as log:
        options = ["-p", str(port), "--solr-home", solr_home]
        process = subprocess.Popen([*start, *options], env=environment, stdout=log, stderr=log)
    try:
        core_url = f"http://127.0.0.1:{port}/solr/pages"
        wait_until_ready(f"{core_url}/select?q=*:*", process)
        _load_documents(core_url, context)
        yield port
    finally:
        process.terminate()
        process.wait()


def _load_documents(core_url: str, context: AppContext) -> None:
    with httpx.Client(trust_env=False, timeout=600) as http:
        if http.get(f"{core_url}/select?q=*:*&rows=0").json()["response"]["numFound"]:
            return
        with context.database.read() as connection:
            volumes = list_volumes(connection, include_private=True)
        headers = {"Content-Type": "application/json"}
        for volume in volumes:
            documents = msgspec.json.encode(list(_build_documents(context, volume.id)))
            http.post(f"{core_url}/update", content=documents, headers=headers).raise_for_status()
        http.post(f"{core_url}/update", json={"commit": {}}).raise_for_status()


def _build_documents(context: AppContext, volume: str) -> Iterator[dict[str, object]]:
    for page, content in stream_contents(context.database, volume):
        names = {name: [] for name in ENTITY_TYPE_NAMES.values()}
        for mention in content.mentions:
            names[ENTITY_TYPE_NAMES[mention.type]].append(mention.text)
        text = content.text.plain_text.replace("-\n", "")
        label = page.classification.label
        yield {"id": str(page.id), "text": text, "volume": volume, "class": label, **names}
