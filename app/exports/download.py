"""A streaming download response with a send timeout."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing, suppress

from fastapi.responses import StreamingResponse
from starlette.types import Message, Receive, Scope, Send

SEND_TIMEOUT_SECONDS = 120


class StreamingDownload(StreamingResponse):
    """An error before the first chunk gives an error response; a later one aborts the connection.

    `chunks` is always closed when the response ends, which releases its resources.
    """

    def __init__(
        self, chunks: AsyncGenerator[bytes], media_type: str, headers: Mapping[str, str]
    ) -> None:
        super().__init__(chunks, headers=headers, media_type=media_type)
        self._chunks = chunks

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_timeout(message: Message) -> None:
            async with asyncio.timeout(SEND_TIMEOUT_SECONDS):
                await send(message)

        async with aclosing(self._chunks):
            self.body_iterator = self._prepend_chunk(await anext(self._chunks, b""))
            with suppress(TimeoutError):
                await super().__call__(scope, receive, send_with_timeout)

    async def _prepend_chunk(self, first: bytes) -> AsyncGenerator[bytes]:
        yield first
        async for chunk in self._chunks:
            yield chunk
