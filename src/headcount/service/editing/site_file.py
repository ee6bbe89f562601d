"""The site file is edited in place, with its comments kept and its passwords in another file."""

import json
import os
import re
import stat
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, TypeAlias

import tomlkit
from tomlkit.exceptions import TOMLKitError

from headcount.core.errors import HeadcountError, UsageError
from headcount.core.files import replacing
from headcount.core.sources import Address, as_input
from headcount.core.tables import read_lines
from headcount.service.running import RunningSite
from headcount.service.site import read_secrets, secrets_path, site_from

Part: TypeAlias = Literal["zones", "sensors", "notify"]

# This key of each part's tables may hold a password. The page can set it, and never read it.
SECRET_KEYS = {"sensors": "source", "notify": "url"}

NEW_SITE = """# A Headcount site. Change it here or in the browser, while it runs.

[zones]
"""


class Draft:
    """Holds a site file and its passwords while they are changed."""

    def __init__(self, path: Path) -> None:
        try:
            self.document = tomlkit.parse("".join(read_lines(path)))
        except TOMLKitError as error:
            raise HeadcountError(f"{path} is not valid TOML. Mend it in an editor.") from error
        self.secrets = read_secrets(path)

    def tables(self, part: Part) -> dict[str, dict[str, Any]]:
        """Returns a part's tables as they were typed, but with no secret."""
        typed = self.document.unwrap().get(part, {})
        return {
            name: {key: value for key, value in table.items() if key != SECRET_KEYS.get(part)}
            for name, table in (typed.items() if isinstance(typed, dict) else ())
            if isinstance(table, dict)
        }

    def put(self, part: Part, name: str, values: Mapping[str, Any]) -> None:
        """Sets keys of a table, which it makes if need be. None removes a key."""
        tables = self._part(part)
        table = tables[name] if name in tables else tomlkit.table()
        for key, value in values.items():
            if value is None:
                table.pop(key, None)
            elif key == SECRET_KEYS.get(part) and isinstance(value, str):
                table[key] = self._kept_apart(value.strip(), f"{name}_{key}", part)
            elif table.get(key) != value:
                table[key] = _as_toml(value)
        if name not in tables:
            tables[name] = table

    def share_source(self, name: str, other: str) -> None:
        """Gives a sensor the source of another, which the page does not know."""
        if other not in (sensors := self._part("sensors")):
            raise UsageError(f"There is no sensor {other!r}.")
        for key in ("source", "loop", "aspect", "ca_file"):
            if key in sensors[other]:
                sensors[name][key] = sensors[other].unwrap()[key]

    def rename_zone(self, old: str, new: str) -> None:
        """Renames a zone wherever it is named, and lets its history follow."""
        if new in (zones := self._part("zones")):
            raise UsageError(f"There is a zone {new!r} already.")
        self.put("zones", new, {**self.tables("zones")[old], "formerly": old})
        del zones[old]
        for name, sensor in self.tables("sensors").items():
            if sensor.get("zone") == old:
                self.put("sensors", name, {"zone": new})
        for name, to in self.tables("notify").items():
            if old in to.get("zones", ()):
                self.put("notify", name, {"zones": [new if z == old else z for z in to["zones"]]})

    def remove(self, part: Part, name: str) -> None:
        """Removes a table. A zone must have no sensor."""
        users = [n for n, sensor in self.tables("sensors").items() if sensor.get("zone") == name]
        if part == "zones" and users:
            raise UsageError(f"{name} still has the sensor {users[0]}. Remove or move that first.")
        del self._part(part)[name]
        if part == "zones" and not self.tables("zones"):
            del self.document["zones"]
            self.document["zones"] = tomlkit.table()

    def _part(self, part: Part) -> MutableMapping[str, Any]:
        if part not in self.document:
            self.document[part] = tomlkit.table(is_super_table=True)
        if not isinstance(tables := self.document[part], MutableMapping):
            raise HeadcountError(f"In the site file, {part} is no table. Mend it in an editor.")
        return tables

    def _kept_apart(self, text: str, hint: str, part: Part) -> str:
        """Returns what the site file holds for an address, and puts a secret one in `secrets`."""
        # Many cameras take a password in the path or the query, so only a bare host is no secret.
        if part == "sensors" and (
            not isinstance(source := as_input(text), Address) or str(source) == text.rstrip("/")
        ):
            return _as_toml(text)
        name = stem = re.sub(r"\W+", "_", hint.upper(), flags=re.ASCII).strip("_")
        taken = {*self.secrets, *os.environ, *re.findall(r"\$\{(\w+)\}", self.document.as_string())}
        for number in range(2, len(taken) + 3):
            name = f"{stem}_{number}" if name in taken else name
        self.secrets[name] = text
        return f"${{{name}}}"


def _as_toml(value: Any) -> Any:
    """Returns a value from the page, which must not name a variable, or it could read a secret."""
    if "${" in json.dumps(value):
        raise UsageError("Variables such as ${NAME} can be set only in the site file itself.")
    if not isinstance(value, dict):
        return value
    (table := tomlkit.inline_table()).update(value)
    return table


@contextmanager
def editing(site: RunningSite) -> Iterator[Draft]:
    """Yields a draft, and then checks it, writes it and runs it. A wrong one changes nothing."""
    with site.changing:
        draft = Draft(site.path)
        before, secrets_before = draft.document.as_string(), dict(draft.secrets)
        try:
            yield draft
        except (TOMLKitError, TypeError) as error:
            raise UsageError("The site file cannot hold one of these values.") from error
        text = draft.document.as_string()
        plan = site.planned(site_from(text, draft.secrets, site.path))
        if "".join(read_lines(site.path)) != before:
            raise HeadcountError(f"{site.path} was changed just now. Try again.")
        # New passwords are stored before the file names them, and old ones dropped after.
        if draft.secrets != secrets_before:
            _write_secrets(site.path, draft.secrets)
        _write(site.path, text, stat.S_IMODE(site.path.stat().st_mode))
        unused = {n for n in draft.secrets if f"${{{n}}}" in before and f"${{{n}}}" not in text}
        if unused:
            _write_secrets(site.path, {n: s for n, s in draft.secrets.items() if n not in unused})
        site.follow(plan)


def _write_secrets(path: Path, secrets: Mapping[str, str]) -> None:
    heading = f"# The passwords of {path.name}, which names each as ${{NAME}}.\n"
    _write(secrets_path(path), heading + tomlkit.dumps(secrets), 0o600)


def _write(path: Path, text: str, mode: int) -> None:
    with replacing(path, mode=mode) as file:
        file.write(text.encode())


def site_file_in(folder: Path) -> Path:
    """Returns a folder's site file, which it makes if there is none."""
    if not (path := folder / "site.toml").exists():
        _write(path, NEW_SITE, 0o644)
    return path
