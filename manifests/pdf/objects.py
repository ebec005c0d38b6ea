"""The file structure of a PDF, encoded incrementally: only each object's offset is retained."""

import zlib

_HEADER = b"%PDF-1.5\n%\xe2\xe3\xcf\xd3\n"


class PdfObjectEncoder:
    """Numbers and encodes objects. The caller must output every result, in order."""

    def __init__(self) -> None:
        self._offsets: list[int] = []
        self._length = 0

    def reserve_number(self) -> int:
        self._offsets.append(0)
        return len(self._offsets)

    def encode_dictionary(self, number: int, entries: str) -> bytes:
        return self._encode_object(number, f"<<{entries}>>".encode())

    def encode_stream(self, number: int, data: bytes, entries: str) -> bytes:
        start = f"<<{entries}/Length {len(data)}>>\nstream\n".encode()
        return self._encode_object(number, start, data, b"\nendstream")

    def encode_deflated_stream(self, number: int, data: bytes, entries: str = "") -> bytes:
        return self.encode_stream(number, zlib.compress(data, 3), f"{entries}/Filter/FlateDecode")

    def encode_trailer(self, catalog: int, information: int) -> bytes:
        size = len(self._offsets) + 1
        table = "".join(f"{offset:010} 00000 n \n" for offset in self._offsets)
        return (
            f"xref\n0 {size}\n0000000000 65535 f \n{table}"
            f"trailer\n<</Size {size}/Root {catalog} 0 R/Info {information} 0 R>>\n"
            f"startxref\n{self._length}\n%%EOF\n"
        ).encode()

    def _encode_object(self, number: int, *body: bytes) -> bytes:
        header = b"" if self._length else _HEADER
        encoded = b"".join((header, b"%d 0 obj\n" % number, *body, b"\nendobj\n"))
        self._offsets[number - 1] = self._length + len(header)
        self._length += len(encoded)
        return encoded


def encode_text_string(text: str) -> str:
    """Encode `text` as hexadecimal UTF-16, so that no character needs escaping."""
    return f"<FEFF{text.encode('utf-16-be', 'replace').hex()}>"
