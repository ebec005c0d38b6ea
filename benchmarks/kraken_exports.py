"""Read exported ALTO and PAGE files with Kraken's parser, in an environment that has Kraken.

rubricator ocr page.png --format alto --out alto && cp page.png alto
KRAKEN_ENVIRONMENT/bin/python benchmarks/kraken_exports.py alto/*.xml
"""

import sys
from pathlib import Path

from kraken.lib.xml import XMLPage

if __name__ == "__main__":
    for _file in map(Path, sys.argv[1:]):
        _page, _line_count = XMLPage(_file), _file.read_text(encoding="utf-8").count("<TextLine ")
        _usable_count = sum(bool(line.baseline and line.boundary) for line in _page.lines.values())
        print(f"{_file}: {_usable_count} of {_line_count} lines, image {_page.imagename}")
        if _usable_count < _line_count:
            sys.exit(1)
