"""Everything public, one fact a line. To record additions: python -m tests.release.interface"""

import dataclasses
import inspect
from pathlib import Path

import typer

import headcount
import headcount.extend
from headcount.cli.app import build_app
from headcount.core.records import Flag
from headcount.jobs import counting, describing, watching
from headcount.jobs.searching import Hit
from headcount.methods import method_names
from headcount.service import api, site

SNAPSHOT = Path(__file__).with_name("interface.txt")

# Of a class that is not plain data, only the members that the docs name are promised.
PROMISED_MEMBERS = (
    *("update", "finish", "measure", "contains", "peak_per_m2"),
    *("start", "train", "check", "default_model", "options", "measurements", "window_s", "hop_s"),
)


def python_facts(module):
    for name in module.__all__:
        thing, path = getattr(module, name), f"python {module.__name__}.{name}"
        yield path
        if inspect.ismodule(thing):
            yield from python_facts(thing)
        elif dataclasses.is_dataclass(thing):
            names = {*dir(thing), *(field.name for field in dataclasses.fields(thing))}
            yield from (f"{path}.{each}" for each in names if not each.startswith("_"))
        elif thing is not headcount.HeadcountError:
            if inspect.isclass(thing):
                yield from (f"{path}.{each}" for each in PROMISED_MEMBERS if hasattr(thing, each))
            for place, each in enumerate(inspect.signature(thing).parameters.values()):
                how = "by name" if each.kind == each.KEYWORD_ONLY else f"at {place}"
                yield f"{path}({each.replace(annotation=each.empty)}) {how}"


def command_facts():
    for name, command in typer.main.get_command(build_app()).commands.items():
        yield f"command {name}"
        for each in command.params:
            yield f"command {name} {each.opts[0].lower()}{' required' * each.required}"
    for name, module in (("count", counting), ("describe", describing), ("watch", watching)):
        yield from (f"column {name} {n} {column}" for n, column in enumerate(module.COLUMNS))
    yield from (f"field search {field.name}" for field in dataclasses.fields(Hit))
    yield from (f"method {name}" for name in method_names())
    yield from (f"flag {flag}" for flag in Flag)


def service_facts():
    for route in (route for router in api.ROUTERS for route in router.routes):
        yield (path := f"route {min(route.methods)} {route.path}")
        yield from (f"{path}?{each.alias}" for each in route.dependant.query_params)
    for section in site.Section.__subclasses__():
        yield from (f"site {section.__name__} {key}" for key in section.model_fields)


def facts():
    python = {*python_facts(headcount), *python_facts(headcount.extend)}
    return {*python, *command_facts(), *service_facts()}


def recorded():
    return set(SNAPSHOT.read_text().splitlines())


if __name__ == "__main__":
    SNAPSHOT.touch()
    SNAPSHOT.write_text("".join(f"{fact}\n" for fact in sorted(recorded() | facts())))
