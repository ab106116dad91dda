"""Which texts count as near-copies of each other."""

import random
import time

import pytest
from thinc.api import Model

from spacy_uq.core.copies import copy_groups
from spacy_uq.pipeline.components.training_texts import remember, remembered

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
        TICKET.replace("48213", "550e8400-e29b-41d4-a716-446655440000"),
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
        ["Contact form\n------\nMy card is lost", "Contact form\n------\nI want a refund"],
        ["A payment sent from my account failed", "A payment sent from my card was doubled"],
        ["I am sure he wrote: refund", "I am told she wrote: refund"],
        ["Book it\nFrom: Leeds\nTo: Paris", "Cancel it\nFrom: Rome\nTo: Paris"],
        ["https://example.com/a", "https://example.com/b"],
        ["打开客厅的灯", "不要打开客厅的灯"],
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


@pytest.mark.parametrize(
    "packaging",
    [
        "<div>{}<br></div>&nbsp;",
        "\ufeff{}\u200b",
        "@acme_help {} https://example.com/abc",
        "#4411 {} thanks",
        "{}\n\nMaria",
        "您好，{}",
        "{}\n\nMaria | Head of Sales, Acme\n1 High St., Leeds, LS1\nTel: 1234 | Web: acme.example",
        "Any news?<blockquote>{}</blockquote>",
        "Any news?\n\nOn Mon, 3 May 2024 at 10:00, Support <\nhelp@example.com> wrote:\n{}",
        "Und?\n\nVon: a@example.com\nGesendet: 3. Mai, 10:00\nBetreff: Hilfe\n\n{}",
    ],
)
def test_short_messages_are_found_in_any_script(packaging):
    messages = [
        "card was declined again",
        "Мой заказ не пришёл",
        "我的订单还没有到",
        "ยังไม่ได้รับสินค้า",
    ]
    groups = copy_groups([*messages, *map(packaging.format, messages)]).tolist()
    assert groups[:4] == groups[4:] and len(set(groups)) == 4


def test_a_training_text_is_known_without_its_unusual_signature():
    model, motto = Model("any", lambda *_: None), "Have a lovely day"
    remember(model, [f"{TICKET}\nYours as ever, Maria", *(f"{x}. {motto}" for x in TEXTS[:9])])
    asked = [TICKET, TEXTS[0], motto, TEXTS[50]]
    assert remembered(model, asked).tolist() == [True, True, False, False]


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
