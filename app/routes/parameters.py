"""Request parameter types that several routers share."""

from typing import Annotated

from fastapi import Header, Path

PathNumber = Annotated[int, Path(ge=1, lt=2**31)]
IfMatchHeader = Annotated[
    str | None, Header(description="The ETag of the version being edited. A stale one gives 412.")
]
