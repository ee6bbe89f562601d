import pytest

from headcount import HeadcountError
from headcount.core.labels import read_labels

CLEAN = "file,count,activity,start_s,end_s\nday/a.dat,4,walking,0.5,20\nb.dat,0,,,\n"


@pytest.fixture
def read(tmp_path):
    (tmp_path / "day").mkdir()
    (tmp_path / "day/a.dat").touch()
    (tmp_path / "b.dat").touch()

    def saved_and_read(text, encoding="utf-8"):
        (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
        labels = read_labels(tmp_path / "labels.csv")
        return [(x.path.name, x.count, x.activity, x.start_s, x.end_s) for x in labels]

    return saved_and_read


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        (CLEAN.replace(",", ";").replace("0.5", "0,5"), "utf-8"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        ("Büro, zweiter Stock, März\n\n" + CLEAN, "cp1252"),
        ("sep=,\n" + CLEAN, "utf-8"),
        (CLEAN.upper(), "utf-8"),
        (CLEAN.replace("start_s,end_s", "Start (s), End (s)"), "utf-8"),
        (CLEAN.replace("\n", "\n\n,,,,\n"), "utf-8"),
        (CLEAN.replace(",4,", ",4.0,"), "utf-8"),
        (CLEAN.replace("day/", ".\\day\\"), "utf-8"),
        (CLEAN.replace("day/", "C:\\Users\\me\\day\\"), "utf-8"),
        (CLEAN.replace("\n", ",notes\n"), "utf-8"),
    ],
)
def test_files_as_people_save_them_read_like_a_clean_one(read, text, encoding):
    assert read(text, encoding) == [("a.dat", 4, "walking", 0.5, 20), ("b.dat", 0, "", 0, None)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("gone.dat,1,,,", "no file 'gone.dat'"),
        (",1,,,", "names no file"),
        ("b.dat,-1,,,", "count is -1"),
        ("b.dat,1.5,,,", "whole number"),
        ("b.dat,four,,,", "plain number"),
        ("b.dat,nan,,,", "plain number"),
        ("b.dat,1,,-2,", "start_s is -2"),
        ("b.dat,1,,9,3", "not after"),
        ('b.dat,1,,"1,200",', "could be 1200 or 1.2"),
        ("b.dat,1,,0,5,20", "6 cells under 5 columns"),
    ],
)
def test_a_bad_row_is_named_with_its_cause(read, row, cause):
    with pytest.raises(HeadcountError, match=rf"labels.csv, row 4: .*{cause}"):
        read(f"{CLEAN}{row}\n")


@pytest.mark.parametrize(
    ("text", "cause"), [("", "empty"), ("file,count\n", "no rows"), ("b.dat,1\n", "no header")]
)
def test_a_table_without_labels_says_so(read, text, cause):
    with pytest.raises(HeadcountError, match=cause):
        read(text)


def test_a_list_of_files_needs_no_other_column(read):
    assert read("File\nb.dat\n") == [("b.dat", None, "", 0, None)]
