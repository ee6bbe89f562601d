"""What must hold for any bytes. For a long run: python -m tests.wifi.fuzz -max_total_time=600

That needs atheris. It compiles the loops with bounds checks, so a stray index raises. With
FORMATS="npz picoscenes", it starts from samples of those alone.
"""

import inspect
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np


def check(data):
    from headcount.wifi.formats import format_in
    from headcount.wifi.formats.base import ArrayFormat

    if found := format_in(data):
        for run in (of_arrays if isinstance(found, ArrayFormat) else of_packets)(found, data):
            assert len(run.time_s) == len(run.csi) > 0
            assert np.isfinite(run.csi).all()
            assert (np.diff(run.time_s, prepend=0) >= 0).all()


def of_packets(found, data):
    from headcount.wifi import selection

    parser, middle = found.parser(), max(len(data) // 2, 64)
    blocks = [parser.feed(data[:middle], complete=False), parser.feed(data[middle:], complete=True)]
    live = selection.LiveSelection(selection.StreamSelector())
    return [run for block in [*blocks, parser.finish()] for run in live.of(block).captures]


def of_arrays(_, data):
    from headcount import HeadcountError, wifi

    with tempfile.NamedTemporaryFile() as file, suppress(HeadcountError):
        Path(file.name).write_bytes(data)
        return [wifi.read(file.name, rate_hz=50)]
    return []


def python_functions():
    """The readers' own. Numba cannot compile a function that has been instrumented."""
    for name, module in [*sys.modules.items()]:
        if name.startswith("headcount.wifi.formats"):
            for thing in vars(module).values():
                members = vars(thing).values() if inspect.isclass(thing) else [thing]
                yield from (m for m in members if inspect.isfunction(m) and m.__module__ == name)


if __name__ == "__main__":
    import atheris

    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": f"{folder}/compiled"}
        from tests.wifi.captures import published_samples, samples

        (corpus := Path(folder, "corpus")).mkdir()
        for name, (content, _) in (samples(3) | published_samples(20)).items():
            if name in os.environ.get("FORMATS", name):
                (corpus / name).write_bytes(content)
                check(content)
        for function in [*python_functions()]:
            atheris.instrument_func(function)
        atheris.Setup([*sys.argv, str(corpus)], check)
        atheris.Fuzz()
