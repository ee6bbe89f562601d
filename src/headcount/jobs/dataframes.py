"""This module turns results into a pandas table."""

from collections.abc import Iterable
from dataclasses import is_dataclass
from importlib.util import find_spec
from typing import Any

from headcount.core.errors import HeadcountError, UsageError
from headcount.core.records import field_values

# These are whole numbers or unknown, which pandas would otherwise turn into floats.
_COUNTS = ("count", "low", "high")


def to_dataframe(results: Iterable[object] | object) -> Any:
    """Returns results as a pandas DataFrame, with a row for each and a column for each field.

    It needs the `table` extra. An unknown count is `pandas.NA`, and never 0.

    Args:
        results: What `count`, `describe`, `watch`, `search` or `evaluate` gave.

    Example:
        >>> table = headcount.to_dataframe(headcount.count("hall.jpg"))
        >>> table[["source", "count"]].values.tolist()
        [['hall.jpg', 3]]
    """
    if not find_spec("pandas"):
        raise HeadcountError("A DataFrame needs the table extra: pip install 'headcount[table]'")
    import pandas

    rows = []
    for record in (
        results if isinstance(results, Iterable) and not isinstance(results, dict) else [results]
    ):
        if isinstance(record, dict):
            rows.append(record)
            continue
        if not is_dataclass(record):
            raise UsageError(f"Give Headcount's results, not a {type(record).__name__}.")
        rows.append(field_values(record))
    table = pandas.DataFrame(rows)
    return table.astype({name: "Int64" for name in _COUNTS if name in table})
