"""`monitor` gives each label's share, in its JSON, its summary and its page."""

import json
from pathlib import Path

from .routed import LONG, TRUTH, is_due, launched, monitored, reviewed, saved_table
from .shell import run, saved_model


def total_width(shares, truths):
    """Add up the widths, and check the shares. Coverage takes many draws, so is not tested here."""
    assert list(shares)[-1] == "unknown" and len(shares) == 4
    for label, own in shares.items():
        assert (
            abs(own["share"] - truths.count(label) / len(truths)) < own["high"] - own["low"] < 0.1
        )
    return sum(own["high"] - own["low"] for own in shares.values())


def test_from_a_whole_file_a_cut_down_one_and_one_with_a_backlog():
    rows, truths = reviewed(stream=LONG), [TRUTH[text] for text in LONG]
    model, file = saved_model(launched()), saved_table(rows)
    printed = run("monitor", model, file, "--json", "f.json", "--html", "p.html", status=3).stdout
    (whole,) = json.loads(Path("f.json").read_text("utf-8")).values()
    assert whole["shares_of"] == len(truths) and "share of these 4,000 texts" in printed
    shown = f"{whole['shares']['unknown']['share']:.1%}"
    assert f"unknown: {shown}" in printed and f"<td>{shown}" in Path("p.html").read_text("utf-8")

    cut_down = monitored(model, saved_table(list(filter(is_due, rows))))
    assert cut_down["shares_of"] is None
    assert total_width(whole["shares"], truths) < total_width(cut_down["shares"], truths)

    with_a_backlog = reviewed(lambda x: is_due(x) and int(x["row"]) < 3000, LONG)
    behind = monitored(model, saved_table(with_a_backlog))
    assert 2950 < behind["shares_of"] < 3050
    total_width(behind["shares"], truths[: behind["shares_of"]])
