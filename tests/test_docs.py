import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_first_room_guide_and_the_python_example_run(run, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tables = blocks("docs/first-room.md", "csv")
    for name, table in zip(("labels.csv", "later.csv"), tables, strict=True):
        Path(name).write_text(table)
    for line in "".join(blocks("docs/first-room.md", "sh")).splitlines():
        assert run(*shlex.split(line)[1:]).status == 0, line
    exec(blocks("docs/reference.md", "python")[0], {})
    assert float(capsys.readouterr().out.split()[-1]) < 0.3


def test_every_link_leads_to_a_file():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page}: {target}"
