import re
import shlex
import shutil
from pathlib import Path

import pytest
from PIL import Image
from skimage import data

from headcount.service.site import Section, read_site
from tests.camera.scenes import RED, pacing, pictures
from tests.release.interface import recorded
from tests.videos import write_video

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "recipes/README.md"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture
def follow(run, tmp_path, monkeypatch, trio):
    """Saves a page's tables under the given names, and runs its commands."""
    monkeypatch.chdir(tmp_path)
    Image.fromarray(trio).save("hall.jpg")

    def followed(page, *names):
        for name, table in zip(names, blocks(page, "csv"), strict=True):
            Path(name).write_text(table)
        lines = re.findall(r"^headcount (.*)", "".join(blocks(page, "sh")), re.MULTILINE)
        done = [run(*shlex.split(line)) for line in lines]
        assert [each.status for each in done] == [0] * len(lines), [each.err for each in done]
        return "".join(each.out for each in done)

    return followed


def test_the_readme_counts_a_photo(follow):
    assert re.search(r" 3 +\d+ to \d+ +hall.jpg", follow("README.md"))


def test_the_first_room_guide_and_the_python_example_run(follow, capsys):
    follow("docs/first-room.md", "labels.csv", "later.csv")
    exec("".join(blocks("docs/python.md", "python")), {})
    assert float(capsys.readouterr().out.split()[-1]) < 0.3


def test_the_presence_guide_runs(follow):
    assert re.search(r"3.00 +yes +yes.*\n +40.00 +no +no", follow("docs/presence.md"), re.DOTALL)


def test_the_photo_guide_runs(follow, portrait):
    Path("event").mkdir()
    Image.fromarray(portrait).save("event/stage.jpg")
    Image.fromarray(data.brick()).save("event/wall.jpg")
    write_video("street.mp4", pictures(6, (pacing(35), 200, RED)))
    assert "stage.jpg" in follow("docs/photos.md", "words.csv", "truth.csv")


def test_the_alarm_guide_runs(follow):
    write_video("street.mp4", pictures(22, (pacing(35, runs_from_s=14), 200, RED)))
    assert "ABNORMAL" in follow("docs/alarms.md", "clips.csv")


def test_the_door_guide_runs(follow, capsys):
    write_video("door.mp4", pictures(3, (pacing(35), 200, RED)))
    assert re.search(
        r"line 1: \d entered.*crossings +7", follow("docs/doors.md", "doors.csv"), re.DOTALL
    )
    exec(blocks("docs/doors.md", "python")[0], {})
    assert capsys.readouterr().out == "1 (0,) (0,)\n"


def test_the_example_of_a_method_is_the_package_that_is_tested():
    package = (ROOT / "tests/outside_package/headcount_lamps.py").read_text()
    parts = blocks("docs/extending.md", "python")[0].split("\n\n\n")
    assert [part for part in parts if part.strip() not in package] == []


def test_the_teaching_guide_runs(follow, day, run):
    for name in ("day.dat", "day.mp4"):
        shutil.copy(day / name, name)
    run("simulate", "--people", 0, "--room", 1, "--rate-hz", 50, "--out", "new-room.dat")
    assert "Saved adapted.model" in follow("docs/teaching.md", "empty.csv")


def test_the_site_guides_file_is_valid_and_it_names_every_key(tmp_path, monkeypatch):
    for name in ("CAMERA_PASSWORD", "MQTT_PASSWORD"):
        monkeypatch.setenv(name, "secret")
    (tmp_path / "site.toml").write_text(blocks("docs/site.md", "toml")[0])
    assert [*read_site(tmp_path / "site.toml").zones] == ["office", "hall"]
    guide = (ROOT / "docs/site.md").read_text("utf-8")
    keys = {key for section in Section.__subclasses__() for key in section.model_fields}
    assert {key for key in keys if not re.search(rf"[`.\[]{key}[`.\]]", guide)} == set()


def test_the_docs_name_every_option():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    options = re.findall(r"^command \w+ (--[\w-]+)", "\n".join(recorded()), re.MULTILINE)
    assert {option for option in options if option not in text} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [text.strip("`").lower().replace(" ", "-") for text in headings]
