"""Which texts count as near-copies of each other."""

import random
import time

import pytest

from spacy_uq.core.copies import copy_groups

from ..support import ROWS

TICKET = "I was charged twice for order 48213, please refund one"
SIGNATURE = "\n\nKind regards,\nCustomer Care\nThis message is confidential and for its addressee."
TEXTS = sorted({row["text"] for row in ROWS})[:200]


@pytest.mark.parametrize(
    "again",
    [
        TICKET.upper(),
        f"Re: {TICKET}",
        f"AW: FW: [EXTERNAL] {TICKET}",
        f"Hi team,\n{TICKET}",
        TICKET + SIGNATURE,
        f"{TICKET}\nSent from my phone",
        TICKET.replace("48213", "77105"),
        f"Any news?\n\n> {TICKET}",
        f"Any news?\n\nOn Monday, the customer wrote:\n{TICKET}",
        f"Still waiting.\n-----Original Message-----\nFrom: a@example.com\nSent: May\n\n{TICKET}",
        f"As I said before: {TICKET}. Is anybody there?",
    ],
)
def test_a_message_in_other_packaging_is_a_near_copy(again):
    first, second, *others = copy_groups([TICKET, again, *TEXTS])
    assert first == second and first not in others


@pytest.mark.parametrize(
    "texts",
    [
        ["Lights on", "Lights off"],
        ["turn the kitchen lights on", "turn the kitchen lights off"],
        ["cancel my order", "do not cancel my order"],
        ["Refund please" + SIGNATURE, "Card lost" + SIGNATURE],
        ["48213", "77105"],
        ["error 404", "error 500"],
        ["pump pressure is 0.125", "pump pressure is 9.750"],
    ],
)
def test_different_messages_are_not(texts):
    assert len(set(copy_groups(texts))) == len(texts)


@pytest.mark.parametrize("added", ["urgent now {}", "{} | Acme Ltd, 1 High Street", "{} thx a lot"])
def test_words_that_are_added_to_many_messages_need_not_be_known(added):
    groups = copy_groups([*TEXTS, *map(added.format, TEXTS)])
    assert (groups[: len(TEXTS)] == groups[len(TEXTS) :]).mean() > 0.97
    assert len(set(groups)) > 0.95 * len(TEXTS)


def test_groups_do_not_chain():
    words = [f"w{chr(97 + i % 26)}{chr(97 + i // 26)}" for i in range(200)]
    sliding = [" ".join(words[start : start + 15]) for start in range(150)]
    assert len(set(copy_groups(sliding))) == len(sliding)


def test_the_time_grows_with_the_texts_and_not_with_their_pairs():
    rng, words = random.Random(0), " ".join(TEXTS).split()

    def seconds(count):
        texts = [" ".join(rng.choices(words, k=12)) + SIGNATURE for _ in range(count)]
        started = time.process_time()
        copy_groups(texts)
        return time.process_time() - started

    assert seconds(8000) < 32 * seconds(1000)  # Comparing all pairs would take 64 times as long.
