"""Print RapidOCR's text of each image as a JSON line. Run it in an environment with RapidOCR."""

import json
import sys

from rapidocr import RapidOCR

if __name__ == "__main__":
    _engine = RapidOCR()
    for _file in sys.argv[1:]:
        print(json.dumps("\n".join(_engine(_file).txts or ())), flush=True)
