"""Made-up tickets for the manual: some to train on, and a month in which they change.

`python scripts/sample_month.py` writes labelled.csv, inbox.csv and later.csv. Given a file that
`predict` wrote, it plays the reviewers, and fills in `corrected`.
"""

import csv
import random
import sys
from collections.abc import Sequence

_PHRASES = {
    "billing": ["I was charged twice", "the invoice is wrong", "my card was declined"],
    "delivery": ["the parcel is late", "the courier never came", "it went to the wrong address"],
    "refund": ["I want my money back", "I am returning it", "please cancel and repay me"],
}
_ITEMS = ["lamp", "kettle", "desk", "rug", "chair", "mirror", "shelf", "clock"]
# These make the tickets differ. Near-copies of one ticket would count once towards a promise.
_COLOURS = ["red", "green", "blue", "white", "black", "grey", "yellow", "brown", "pink"]
_TOWNS = ["Leeds", "York", "Bath", "Hull", "Derby", "Exeter", "Dover", "Luton", "Perth", "Truro"]
_DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_NEW_TOPIC = "subscription"
Ticket = dict[str, str]


def _ticket(number: int, *, changed: bool) -> Ticket:
    rng = random.Random(number)
    label, other = rng.sample(list(_PHRASES), 2)
    item, said = rng.choice(_ITEMS), [rng.choice(_PHRASES[label])]
    if changed and rng.random() < 0.03:
        label, item, said = _NEW_TOPIC, "plan", [rng.choice(_PHRASES["billing"])]
    elif rng.random() < (0.55 if changed else 0.15):  # no model can tell which of the two matters
        said = rng.sample([*said, rng.choice(_PHRASES[other])], 2)
    colour, town, day = map(rng.choice, (_COLOURS, _TOWNS, _DAYS))
    about = f"About the {colour} {item} for {town}, order {number} of {day}"
    return {"text": f"{about}: {' and '.join(said)}.", "label": label}


def _write(name: str, rows: Sequence[Ticket], columns: Sequence[str]) -> None:
    with open(name, "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    print(f"Wrote {len(rows):,} made-up tickets to {name}.", file=sys.stderr)


def _review(name: str, truth: dict[str, str]) -> None:
    with open(name, encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        if "true" in (row["abstain"], row["audit"]):
            row["corrected"] = "ok" if row["label"] == truth[row["text"]] else truth[row["text"]]
    _write(name, rows, list(rows[0]))


def main() -> None:
    tickets = [_ticket(10_000 + i, changed=i >= 2000) for i in range(4000)]
    if len(sys.argv) > 1:
        _review(sys.argv[1], {ticket["text"]: ticket["label"] for ticket in tickets})
        return
    _write("labelled.csv", tickets[:500], ["text", "label"])
    _write("inbox.csv", tickets[500:3500], ["text"])
    _write("later.csv", tickets[3500:], ["text", "label"])


if __name__ == "__main__":
    main()
