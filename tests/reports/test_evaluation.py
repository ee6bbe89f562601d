import re

import headcount


def test_the_report_stands_alone_and_keeps_users_text_as_text(room, tmp_path):
    rows = [f"{room}/{people}.dat,{people},<script>${people}$" for people in range(3)]
    (labels := tmp_path / "a&b.csv").write_text("\n".join(["file,count,activity", *rows]))
    result = headcount.evaluate(labels, method="wifi", split="time", report=tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;$2$" in page
    assert "a&amp;b.csv" in page
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"]
    assert f"<dd>{result.exact:.1%}</dd>" in page
    assert "Simulated" in page
    assert "Confusion matrix: activity" in page
