"""Run every benchmark, one after another.

    python -m benchmarks CORPUS_DIRECTORY [NAME...]

CORPUS_DIRECTORY caches the synthetic corpus between runs. Each benchmark documents its method.
"""

import subprocess
import sys
import time

CORPUS_PLACEHOLDER = "{corpus}"
BENCHMARK_ARGUMENTS = {
    "ingest": [[], ["--postgresql"]],
    "fetch": [[]],
    "identity": [[]],
    "sync": [[]],
    "classify": [[]],
    "evidence": [[]],
    "ocr": [[]],
    "ocr_languages": [[]],
    "reader": [[]],
    "names": [[]],
    "scaling": [[]],
    "sections": [[]],
    "training": [[]],
    "annotations": [[]],
    "exports": [[]],
    "search": [[CORPUS_PLACEHOLDER]],
    "manuscript_search": [[CORPUS_PLACEHOLDER]],
    "web": [[CORPUS_PLACEHOLDER]],
    "crawl": [[CORPUS_PLACEHOLDER]],
    "interfaces": [[CORPUS_PLACEHOLDER]],
}


def main(corpus_directory: str, *names: str) -> int:
    failed = []
    for name in names or BENCHMARK_ARGUMENTS:
        for template in BENCHMARK_ARGUMENTS[name]:
            command = [
                "-m",
                f"benchmarks.{name}",
                *(argument.format(corpus=corpus_directory) for argument in template),
            ]
            print("\n## python", *command, flush=True)
            start_time = time.perf_counter()
            if subprocess.run([sys.executable, *command]).returncode:
                failed.append(name)
            print(f"({time.perf_counter() - start_time:.0f} s)")
    if failed:
        print("Failed:", *failed, file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    if len(sys.argv) < 2 or not BENCHMARK_ARGUMENTS.keys() >= {*sys.argv[2:]}:
        sys.exit(f"{__doc__}\nNames: {' '.join(BENCHMARK_ARGUMENTS)}")
    sys.exit(main(*sys.argv[1:]))
