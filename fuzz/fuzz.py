"""Fuzz one of drumsep's parsers, guided by coverage. Any outcome but a sound result or a DrumsepError fails.

    pip install atheris
    python fuzz/fuzz.py midi -max_total_time=600

Further arguments go to libFuzzer. A failing input is saved in the current folder: pass its name to rerun it.
"""

import logging
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["drumsep", "guitarpro"]):
    from targets import TARGETS

    from drumsep.errors import DrumsepError


def main():
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(f"Name a target: {', '.join(TARGETS)}")
    check, seeds = TARGETS[sys.argv[1]]
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as work, tempfile.TemporaryDirectory() as corpus:
        for index, seed in enumerate(seeds()):
            Path(corpus, str(index)).write_bytes(seed)

        def run(data):
            with suppress(DrumsepError):
                check(data, Path(work))

        rerun = any(not argument.startswith("-") for argument in sys.argv[2:])
        atheris.Setup([sys.argv[0], "-timeout=10", *sys.argv[2:], *([] if rerun else [corpus])], run)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
