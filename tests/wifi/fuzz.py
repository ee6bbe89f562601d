"""What must hold for any bytes. For a long run: python -m tests.wifi.fuzz -max_total_time=600

That needs atheris. It compiles the loops with bounds checks, so a stray index raises.
"""

import inspect
import os
import sys
import tempfile
from pathlib import Path


def check(data):
    import numpy as np

    from headcount.wifi import selection
    from headcount.wifi.formats import format_in

    if found := format_in(data):
        parser, middle = found.parser(), max(len(data) // 2, 64)
        blocks = [
            parser.feed(data[:middle], complete=False),
            parser.feed(data[middle:], complete=True),
        ]
        live = selection.LiveSelection(selection.StreamSelector())
        for block in map(live.of, [*blocks, parser.finish()]):
            for run in block.captures:
                assert len(run.time_s) == len(run.csi) > 0
                assert np.isfinite(run.csi).all()
                assert (np.diff(run.time_s, prepend=0) >= 0).all()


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
        from tests.wifi.captures import samples

        (corpus := Path(folder, "corpus")).mkdir()
        for name, (content, _) in samples(3).items():
            (corpus / name).write_bytes(content)
            check(content)
        for function in [*python_functions()]:
            atheris.instrument_func(function)
        atheris.Setup([*sys.argv, str(corpus)], check)
        atheris.Fuzz()
