"""The site file is edited in place, with its comments kept and its passwords in another file."""

import json
import os
import re
import stat
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, TypeAlias

import tomlkit
from tomlkit.exceptions import TOMLKitError

from headcount.core.errors import HeadcountError, UsageError
from headcount.core.files import replacing
from headcount.core.sources import Address, as_input
from headcount.core.tables import read_lines
from headcount.service.editing import toml_text
from headcount.service.running import RunningSite
from headcount.service.site import (
    Notify,
    Section,
    Sensor,
    Zone,
    read_secrets,
    secrets_path,
    site_from,
)

Part: TypeAlias = Literal["zones", "sensors", "notify"]

SECTIONS: dict[str, type[Section]] = {"zones": Zone, "sensors": Sensor, "notify": Notify}

# This key of each part's tables may hold a password. The page can set it, and never read it.
SECRET_KEYS = {"sensors": "source", "notify": "url"}

NEW_SITE = """# A Headcount site. Change it here or in the browser, while it runs.

[zones]
"""


class Draft:
    """Holds a site file's `text` and its passwords while they are changed."""

    def __init__(self, path: Path) -> None:
        self.text, self.secrets = "".join(read_lines(path)), read_secrets(path)
        try:
            self._typed = tomllib.loads(self.text)
        except tomllib.TOMLDecodeError as error:
            raise HeadcountError(f"{path} is not valid TOML. Mend it in an editor.") from error
        for part, tables in ((part, self._typed.get(part, {})) for part in SECTIONS):
            if not isinstance(tables, dict) or not all(
                isinstance(t, dict) for t in tables.values()
            ):
                raise HeadcountError(f"In {path}, {part} must hold tables. Mend it in an editor.")

    def tables(self, part: Part) -> dict[str, dict[str, Any]]:
        """Returns a part's tables as they were typed, with no secret and no key that is unknown."""
        shown = SECTIONS[part].model_fields.keys() - {SECRET_KEYS.get(part)}
        return {
            name: {key: value for key, value in table.items() if key in shown}
            for name, table in self._typed.get(part, {}).items()
        }

    def put(self, part: Part, name: str, values: Mapping[str, Any]) -> None:
        """Sets keys of a table from the page, and makes it if need be. None removes a key."""
        for other, zone in self.tables("zones").items() if part == "zones" else ():
            if zone.get("formerly") == name:  # Its history has moved, so the name is free again.
                self._set("zones", other, {"formerly": None})
        checked = {
            key: self._kept_apart(value.strip(), f"{name}_{key}", part)
            if key == SECRET_KEYS.get(part) and isinstance(value, str)
            else _without_variables(value)
            for key, value in values.items()
        }
        self._set(part, name, checked)

    def share_source(self, name: str, other: str) -> None:
        """Gives a sensor the source of another, which the page does not know."""
        if (typed := self._typed["sensors"].get(other)) is None:
            raise UsageError(f"There is no sensor {other!r}.")
        keys = ("source", "loop", "aspect", "ca_file")
        self._set("sensors", name, {key: typed[key] for key in keys if key in typed})

    def rename_zone(self, old: str, new: str) -> None:
        """Renames a zone wherever it is named, and lets its history follow."""
        if new in (zones := self._typed["zones"]):
            raise UsageError(f"There is a zone {new!r} already.")
        zones[new] = zones.pop(old)
        self._take(toml_text.with_table_renamed(self.text, "zones", old, new))
        self.put("zones", new, {"formerly": old})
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
        del self._typed[part][name]
        self._take(toml_text.without_table(self.text, part, name))
        if "zones" not in self._typed:
            self._take(f"{self.text}\n[zones]\n")

    def _set(self, part: Part, name: str, values: Mapping[str, Any]) -> None:
        if name not in self._typed.setdefault(part, {}):
            self._typed[part][name] = {}
            self._take(toml_text.with_table(self.text, part, name))
        document: Any = tomlkit.parse(self.text)
        typed = self._typed[part][name]
        try:
            for key, value in values.items():
                if value is None and typed.pop(key, None) is not None:
                    del document[part][name][key]
                elif value is not None and typed.get(key) != value:
                    typed[key], document[part][name][key] = value, _inline(value)
        except (TOMLKitError, TypeError, ValueError, LookupError) as error:
            raise UsageError("The site file cannot hold one of these values.") from error
        self._take(document.as_string())

    def _take(self, text: str) -> None:
        """Takes a new text, if it says just what was meant."""
        with suppress(tomllib.TOMLDecodeError):
            said = tomllib.loads(text)
            if {k: v for k, v in said.items() if v} == {k: v for k, v in self._typed.items() if v}:
                self.text, self._typed = text, said
                return
        raise UsageError(
            "The page can change only tables that have a header, such as [zones.hall]. "
            "Make this change in an editor."
        )

    def _kept_apart(self, text: str, hint: str, part: Part) -> str:
        """Returns what the site file holds for an address, and puts a secret one in `secrets`."""
        # Many cameras take a password in the path or the query, so only a bare host is no secret.
        if part == "sensors" and (
            not isinstance(source := as_input(text), Address) or str(source) == text.rstrip("/")
        ):
            return _without_variables(text)
        name = stem = re.sub(r"\W+", "_", hint.upper(), flags=re.ASCII).strip("_")
        taken = {*self.secrets, *os.environ, *re.findall(r"\$\{(\w+)\}", self.text)}
        for number in range(2, len(taken) + 3):
            name = f"{stem}_{number}" if name in taken else name
        self.secrets[name] = text
        return f"${{{name}}}"


def _without_variables(value: Any) -> Any:
    """Returns a value from the page, which must not name a variable, or it could read a secret."""
    if "${" in json.dumps(value):
        raise UsageError("Variables such as ${NAME} can be set only in the site file itself.")
    return value


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    (table := tomlkit.inline_table()).update(value)
    return table


@contextmanager
def editing(site: RunningSite) -> Iterator[Draft]:
    """Yields a draft, and then checks it, writes it and runs it. A wrong one changes nothing."""
    with site.changing:
        draft = Draft(site.path)
        before, secrets_before = draft.text, dict(draft.secrets)
        yield draft
        plan = site.planned(site_from(text := draft.text, draft.secrets, site.path))
        if "".join(read_lines(site.path)) != before:
            raise HeadcountError(f"{site.path} was changed just now. Try again.")
        # New passwords are stored before the file names them, and old ones dropped after.
        if draft.secrets != secrets_before:
            _write_secrets(site.path, draft.secrets)
        line_end = "\r\n" if b"\r\n" in site.path.read_bytes() else "\n"
        _write(site.path, text.replace("\n", line_end), stat.S_IMODE(site.path.stat().st_mode))
        unused = {n for n in draft.secrets if f"${{{n}}}" in before and f"${{{n}}}" not in text}
        if unused:
            _write_secrets(site.path, {n: s for n, s in draft.secrets.items() if n not in unused})
        site.follow(plan, site.stamp())


def _write_secrets(path: Path, secrets: Mapping[str, str]) -> None:
    heading = f"# The passwords of {path.name}, which names each as ${{NAME}}.\n"
    _write(secrets_path(path), heading + tomlkit.dumps(secrets), 0o600)


def _write(path: Path, text: str, mode: int) -> None:
    with replacing(path, mode=mode) as file:
        Path(file.name).chmod(mode)
        file.write(text.encode())


def site_file_in(folder: Path) -> Path:
    """Returns a folder's site file, which it makes if there is none."""
    if not (path := folder / "site.toml").exists():
        _write(path, NEW_SITE, 0o644)
    return path
