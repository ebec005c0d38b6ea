"""Fuzz every documented route with Schemathesis."""

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.generation import GenerationMode

from tests.support.user_edits import create_user_edits

pytestmark = pytest.mark.timeout(900)


def test_generated_requests_never_return_500(context, client, admin_headers):
    volume = create_user_edits(context, client, admin_headers)
    (collection,) = client.get("/api/collections").json()
    existing_ids = {"volume": volume, "collection": collection["id"], "page": 1, "entity": 1}
    schema = schemathesis.openapi.from_asgi("/openapi.json", client.app)
    operations = [result.ok() for result in schema.get_all_operations()]
    # Deletions come last, so that the other routes run against existing data.
    for operation in sorted(
        operations, key=lambda candidate: (candidate.method == "delete", -len(candidate.path))
    ):

        @settings(
            max_examples=12,
            derandomize=True,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(
            st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode]),
            st.booleans(),
        )
        def check_operation(case, use_existing_ids):
            if use_existing_ids and case.path_parameters:
                case.path_parameters |= {
                    name: value
                    for name, value in existing_ids.items()
                    if name in case.path_parameters
                }
            request_options = case.as_transport_kwargs(
                base_url="http://testserver", headers=admin_headers
            )
            # Schemathesis targets `requests`, which can encode bodies that httpx rejects.
            request = requests.Request(**request_options).prepare()
            response = client.request(
                request.method,
                request.url,
                headers=dict(request.headers),
                content=request.body,
                follow_redirects=False,
            )
            assert response.status_code != 500, response.text

        check_operation()
