"""`spacy-uq redact` on whole exports: their columns, their headers, and what it prints."""

import csv
import datetime
import json
import logging
import tempfile
import traceback
import warnings
from functools import cache
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest
import spacy
from pyarrow import parquet
from spacy.language import Language

from spacy_uq import commands
from spacy_uq.files.reader import Reader

from ..commands.shell import records, run, saved_model, saved_rows
from ..files.files import table
from ..support import clone
from .test_promise import made_up, redactor

PEOPLE = ["Dana Reyes", "Oluwaseun Okonkwo", "Jürgen Müller", "Will Long", "Priya Nair", "Li Wei"]
AGENTS = ["Priya", "Marek", "Rose"]
HEADERS = {
    "English": ["ticket_id", "customer", "assignee", "dob", "created", "body", "amount", "status"],
    "German": [
        "Nr",
        "Kunde",
        "Bearbeiter",
        "Geburtsdatum",
        "Datum",
        "Nachricht",
        "Betrag",
        "Stand",
    ],
    "Finnish": ["Tunnus", "Asiakas", "Hoitaja", "Päivä", "Luotu", "Viesti", "Summa", "Tila"],
    "telling nothing": [f"c{i}" for i in range(8)],
}
PLAIN = (0, 4, 6, 7)  # the positions of the id, the date, the amount and the status


@cache
def stock():
    return pytest.importorskip("en_core_web_sm").load()


def export(year):
    return [
        [
            f"T-{1000 + i}",
            name,
            AGENTS[i % 3],
            f"{1 + i:02}.03.{1951 + 4 * i}",
            f"{year}-05-{1 + i:02}",
            f"The parcel is late, see {name.split()[1].lower()}_scan.pdf or ring 415-555-01{i:02}.",
            f"{i}9.50",
            ["open", "Closed", "awaiting parts"][i % 3],
        ]
        for i, name in enumerate(PEOPLE * 2)
    ]


ROWS = export(datetime.date.today().year)


def redacted(name, output="safe.jsonl", **options):
    commands.redact(stock(), name, output, no_promise=True, force=True, **options)
    if output.endswith(".jsonl"):
        return list(map(json.loads, Path(output).read_text("utf-8").splitlines()))
    return [row.fields for row in Reader(output, {"header": True}).records(bounded=True)]


def check(rows):
    for before, after in zip(ROWS, rows, strict=True):
        assert [after[i] for i in PLAIN] == [before[i] for i in PLAIN]
        assert after[1:4] == ["[PERSON]", "[PERSON]", "[BIRTH_DATE]"]
        assert after[5].startswith("The parcel is late, see [") and after[5].endswith("[PHONE].")
        assert before[1].split()[1].lower() not in after[5].lower()


@pytest.mark.parametrize("language", HEADERS)
def test_names_and_birth_dates_go_and_the_rest_comes_through(language):
    Path("in.csv").write_text(table([HEADERS[language], *ROWS]), "utf-8")
    rows = redacted("in.csv", "safe.csv")
    assert list(rows[0]) == HEADERS[language]
    check([list(row.values()) for row in rows])


def test_a_table_with_no_header_gets_none():
    Path("in.csv").write_text(table(ROWS), "utf-8")
    redacted("in.csv", "safe.csv")
    check(list(csv.reader(Path("safe.csv").read_text("utf-8-sig").splitlines())))


def test_excel_and_parquet_come_back_as_they_were():
    header, book = HEADERS["English"], openpyxl.Workbook()
    for row in (header, *ROWS):
        book.active.append(row)
    book.save("in.xlsx")
    check([list(row.values()) for row in redacted("in.xlsx", "safe.xlsx")])
    columns = dict(zip(header, zip(*ROWS, strict=True), strict=True))
    parquet.write_table(pa.table(columns | {"confidence": range(12)}), "in.parquet")
    rows = redacted("in.parquet", "safe.parquet")
    check([list(row.values()) for row in rows])
    assert [row["confidence"] for row in rows] == list(range(12))


def test_nested_json_keeps_its_shape_and_its_types():
    row = {
        "id": 7,
        "customer": {"name": "Ximena Quor", "phone": 4155550123, "vip": True, "plan": "Gold"},
        "product": {"name": "kettle", "price": 19.5},
        "comments": [{"body": "left a note for quor"}],
        "seen_by": {"ximena@example.com": 1, "other@example.com": 2},
        "extra": json.dumps({"birthday": "3 May", "count": 2}),
    }
    (found,) = redacted(saved_rows([row]), keep="customer.plan")
    where = {(span["column"], span["label"]) for span in found.pop("redactions")}
    assert {("customer.name", "PERSON"), ("extra.birthday", "BIRTH_DATE")} <= where
    assert found.pop("comments")[0]["body"].startswith("left a note for [")
    assert found == {
        "id": 7,
        "customer": {"name": "[PERSON]", "phone": "[PHONE]", "vip": True, "plan": "Gold"},
        "product": row["product"],
        "seen_by": {"[EMAIL]": 1, "[EMAIL].2": 2},
        "extra": json.dumps({"birthday": "[BIRTH_DATE]", "count": 2}),
    }


def test_only_keep_exempts_a_column():
    statuses = ["open"] * 9 + ["ask Dana Reyes", "dana@example.com", "Dana Reyes"]
    path = saved_rows([{"text": "It is late.", "status": status} for status in statuses])
    found = [row["status"] for row in redacted(path)]
    assert found[:9] == statuses[:9] and "dana" not in str(found).lower()
    assert [row["status"] for row in redacted(path, keep=["Status"])] == statuses
    with pytest.raises(ValueError, match="--keep names 'state', but no column"):
        redacted(path, keep=["state"])


def test_a_headings_last_word_decides():
    row = {"": "0", "comment_author": "Zed", "product_owner": "Quor", "customer_type": "Retail"}
    Path("in.csv").write_text(table([list(row), list(row.values())]))
    redacted("in.csv", "safe.csv")
    written = Path("safe.csv").read_text("utf-8-sig").splitlines()
    assert written == [",".join(row), "0,[PERSON],[PERSON],Retail"]


@pytest.mark.parametrize("output", ["safe.csv", "safe.xlsx", "safe.parquet"])
def test_an_export_with_no_rows_keeps_its_header(output):
    Path("in.csv").write_text("id,text\n")
    assert commands.redact(stock(), "in.csv", output, no_promise=True) == 0
    headers = {
        "safe.csv": lambda: Path(output).read_text("utf-8-sig").strip().split(","),
        "safe.xlsx": lambda: list(*openpyxl.load_workbook(output).active.values),
        "safe.parquet": lambda: parquet.read_table(output).column_names,
    }
    assert headers[output]() == ["id", "text"]


def test_a_lone_row_that_may_be_data_is_not_written_as_a_header():
    Path("in.csv").write_text("zorblat,open\n")
    with pytest.raises(ValueError, match="first row could be data"):
        redacted("in.csv", "safe.csv")


@pytest.mark.parametrize("heading", ["shipping_address", "Lieferanschrift", "c2"])
def test_a_column_of_postal_addresses_is_hidden_whole(heading):
    streets = ["12 mill lane", "Hauptstraße 5", "7 rue des lilas", "The Old Forge"]
    rows = [
        {heading: f"{street}, Leeds", "zip": "LS1 4AP", "ip_address": "10.1.2.3"}
        | {"has_address": "yes", "body": f"It never came to {street}."}
        for street in streets
    ]
    found = redacted(saved_rows(rows))
    assert {(x[heading], x["zip"]) for x in found} == {("[ADDRESS]", "[ADDRESS]")}
    assert {(x["ip_address"], x["has_address"]) for x in found} == {("[IP]", "yes")}
    assert "mill" not in found[0]["body"] and "lilas" not in found[2]["body"]


def test_a_name_that_is_a_key_is_hidden():
    row = {"text": "It is late.", "hours": {"Sarah": 3, "dana reyes": 2, "Total": 5}}
    (found,) = redacted(saved_rows([row]))
    assert found["hours"] == {"[PERSON]": 3, "[PERSON].2": 2, "Total": 5}


def test_a_found_name_is_hidden_in_nested_keys(caplog):
    caplog.set_level(logging.INFO)
    files = {"dana_price_cv.pdf": 120, "Dana_Price_cv.pdf": 7, "price": 3}
    row = {"customer": "Dana Price", "files": files, "scans": {"dana.png": {"owner": "Ximena"}}}
    (found,) = redacted(saved_rows([row]))
    assert found["files"] == {"[PERSON]_cv.pdf": 120, "[PERSON]_cv.pdf.2": 7, "price": 3}
    assert found["scans"] == {"[PERSON].png": {"owner": "[PERSON]"}}
    assert "dana" not in str(found).lower() and "dana.png" not in caplog.text
    assert redacted(saved_rows([row]), keep="files")[0]["files"] == files


@pytest.mark.parametrize("factory", ["entity_ruler", "span_ruler"])
@pytest.mark.parametrize("needs", [{}, {"POS": {"NOT_IN": ["VERB"]}}])
def test_with_no_promise_every_match_of_a_ruler_is_hidden(factory, needs):
    row = {"text": "Please close account 8854321", "acct": "8854322", "owed": {"8854323": 5}}
    pattern = [{"TEXT": {"REGEX": r"^88\d{5}$"}} | needs]
    stock().add_pipe(factory).add_patterns([{"label": "ACCOUNT", "pattern": pattern}])
    try:
        (found,) = redacted(saved_rows([row]))
    finally:
        stock().remove_pipe(factory)
    expected = ["Please close account [ACCOUNT]", "[ACCOUNT]", {"[ACCOUNT]": 5}]
    assert [found[name] for name in row] == expected


@pytest.mark.parametrize("output", ["safe.jsonl", "safe.parquet"])
def test_a_list_of_tokens_is_dropped_at_any_depth(output):
    words = ["4111", "1111", "1111", "1111"]
    segments = [{"text": f"my card is {' '.join(words)}", "words": words}]
    row = {"segments": segments, "cell": json.dumps(segments), "parsed": {"Tokens": words}}
    (found,) = redacted(saved_rows([row | {"size": {"words": 7}}]), output)
    assert "1111" not in str(found) and "7" in str(found["size"])
    assert json.loads(found["cell"]) == [{"text": "my card is [CARD]"}]


def test_private_numbers_that_were_saved_as_floats_are_hidden():
    header = "ssn,phone,card,other_card,amount"
    row = "219099998.0,4155550122.0,4111111111111111.0,6.304000000000001e+18,1234567.0"
    Path("in.csv").write_text(f"{header}\n{row}\n")
    (found,) = redacted("in.csv", "safe.csv", header=True)
    assert list(found.values()) == ["[NATIONAL_ID]", "[PHONE]", "[CARD]", "[CARD]", "1234567.0"]


def test_the_id_and_the_date_of_a_text_are_not_prose():
    plain = {"review_id": "R2X9KQ7", "messageId": "MSG-1042", "review_date": "2009-03-05"}
    plain |= {"comment_created_at": "2024-03-05", "note": {"date": ROWS[0][4]}}
    row = plain | {"reply_date": "ask Dana Reyes when it was sent", "order_notes": "1975-06-01"}
    (found,) = redacted(saved_rows([row]))
    assert {name: found[name] for name in plain} == plain
    assert "Dana" not in found["reply_date"] and found["order_notes"] == "[DATE]"


@cache
def readme_redactor():
    stock()
    path = Path(__file__).parents[2] / "assets" / "support.jsonl"
    with tempfile.TemporaryDirectory() as folder:
        commands.calibrate("en_core_web_sm", path, f"{folder}/hider", redact={"PERSON": 0.95})
        return spacy.load(f"{folder}/hider")


def test_the_readmes_redactor_lets_ordinary_text_and_statuses_through():
    texts = ["I want my money back.", "please cancel the order and refund my card"]
    rows = [{"message": text, "wish": "refund"} for text in [*texts, "give siobhan her refund"]]
    commands.redact(readme_redactor(), saved_rows(rows), "safe.jsonl")
    found = list(map(json.loads, Path("safe.jsonl").read_text().splitlines()))
    assert [row["message"] for row in found[:2]] == texts
    assert "siobhan" not in found[2]["message"]
    assert {row["wish"] for row in found} == {"refund"}


def test_a_capital_in_the_subject_does_not_expose_a_message_in_lower_case():
    names = [
        "oyelaran",
        "dana",
        "thaddeus",
        "niamh",
        "quilliam",
        "marguerite",
        "zoltan",
        "bronagh",
    ]
    rows = [{"subject": "Late parcel", "body": f"the parcel for {x} is late"} for x in names]
    commands.redact(readme_redactor(), saved_rows(rows), "safe.jsonl")
    written = Path("safe.jsonl").read_text()
    assert [name for name in names if name in written] == []


def test_the_readmes_redactor_hides_full_names_that_its_model_misses():
    texts = {
        "I spoke to Lucia Bergner yesterday about the invoice.": ["Lucia", "Bergner"],
        "Re: Mr O'Connor-Díaz": ["Connor", "Díaz"],
        "The parcel for Alberto is late": ["Alberto"],
        "Amelia Hart": ["Amelia", "Hart"],
        "<p>Hello,<br>I asked <b>Kofi Mensah</b>.</p>": ["Kofi", "Mensah"],
        "It is all on https://example.com/mary.jones.12 now": ["mary", "jones"],
    }
    commands.redact(readme_redactor(), saved_rows([{"text": x} for x in texts]), "safe.jsonl")
    written = Path("safe.jsonl").read_text("utf-8")
    assert [word for words in texts.values() for word in words if word in written] == []
    assert "I asked <b>[PERSON]</b>.</p>" in written


def test_a_custom_field_is_judged_by_its_key():
    given = {"date_of_birth": "1975-06-01", "SSN": "078051120", "Spouse": "Hope", "Size": "Large"}
    fields = [{"key": key, "value": value} for key, value in given.items()]
    row = {"text": "It is late.", "state": "Awaiting Customer", "fields": fields}
    (found,) = redacted(saved_rows([row]))
    values = [field["value"] for field in found["fields"]]
    assert values == ["[BIRTH_DATE]", "[NATIONAL_ID]", "[PERSON]", "Large"]
    assert found["state"] == "Awaiting Customer" and found["fields"][0]["key"] == "date_of_birth"


def test_training_a_redactor_quotes_nothing_after_reading(monkeypatch):
    def fails(*arguments):
        raise KeyError("Zorb" + "lat")

    monkeypatch.setattr("spacy_uq.commands.training.train_and_calibrate", fails)
    with pytest.raises(ValueError, match="KeyError in fails") as stopped:
        commands.train(saved_rows(made_up(60, 3)), "model", redact=0.9)
    assert "Zorblat" not in str(stopped.value)


def test_a_redactor_without_its_dictionary_fails_closed():
    nlp = readme_redactor()
    index = nlp.get_pipe("lemmatizer").lookups.remove_table("lemma_index")
    try:
        with pytest.warns(UserWarning, match="its lemmatizer"):
            assert nlp("Tell Dana.")._.redactions is None
    finally:
        nlp.get_pipe("lemmatizer").lookups.set_table("lemma_index", index)


def test_a_text_that_was_cut_inside_an_emoji_is_read():
    Path("in.jsonl").write_text('{"text": "Ring 415-555-0122 \\ud83d"}\n')
    assert redacted("in.jsonl")[0]["text"].endswith("[PHONE] \ufffd")


def test_a_name_has_one_number_throughout_its_row():
    row = {"agent": "Marek", "customer": "Ximena", "notes": "ximena thanked marek"}
    (found,) = redacted(saved_rows([row]), style="numbered")
    assert [found[name] for name in row][:2] == ["[PERSON_1]", "[PERSON_2]"]
    assert "ximena" not in found["notes"] and "marek" not in found["notes"]


@pytest.mark.parametrize(
    "rows",
    [
        [[name] for name in ("Marek", "Priya", "Ximena", "Kenji")],
        [[name, f"Ticket {word}"] for name, word in zip(PEOPLE, "abcdef", strict=True)],
        [[f"{name}@example.com", f"late {name}"] for name in ("ann", "bo", "cy", "di")],
    ],
)
def test_a_first_row_of_data_is_never_passed_on_as_a_header(rows):
    Path("in.csv").write_text(table(rows), "utf-8")
    with pytest.raises(ValueError, match="first row could be data"):
        redacted("in.csv", format="csv")
    assert rows[0][0] not in str(redacted("in.csv", format="csv", header=False))


def test_no_promise_must_be_asked_for_and_is_said_once():
    pytest.importorskip("en_core_web_sm")
    text = "Dear siobhán, J. van der Quor is on 415-555-0122.\n"
    stopped = run("redact", "en_core_web_sm", "-", stdin=text, status=1)
    assert "--no-promise" in stopped.stderr and not stopped.stdout
    done = run("redact", "en_core_web_sm", "-", "--no-promise", stdin=text * 3)
    assert done.stderr.count("Nothing is promised") == 1 and "--redact" in done.stderr
    assert not any(x in records(done)[0]["text"] for x in ("siob", "J.", "van", "Quor", "555"))


def test_the_patterns_can_be_turned_off():
    path, model = saved_rows([{"text": "It is late.", "ip": "10.1.2.3"}]), saved_model(redactor())
    assert records(run("redact", model, path))[0]["ip"] == "[IP]"
    assert records(run("redact", model, path, "--no-patterns"))[0]["ip"] == "10.1.2.3"


GOOD = b"id,text,status\n" + b"1,The parcel is late again,open\n" * 5


@pytest.mark.parametrize(
    ("content", "status", "said"),
    [
        (GOOD + b"2,Tell Zorblat,now,open\n", 1, "row 7: 4 cells"),
        (GOOD + b"2,Tell Zorblat\n", 1, "row 7: 2 cells"),
        (GOOD + b'2,"Tell Zorblat,open\n', 1, "row 7: a quoted cell is never closed"),
        (GOOD + b"2,Tell Zorblat\xe9 now,open\n", 0, "not UTF-8"),
        (b'{"text": "a"}\n{"text": "Zorblat" x}\n', 1, "line 2: not valid JSON"),
        (b'{"text": "a"}\n["Zorblat", 1, 2]\n', 1, "line 2: expected an object"),
    ],
)
def test_a_fault_is_named_by_its_row_and_cause_and_not_quoted(content, status, said):
    Path("in").write_bytes(content)
    done = run("redact", saved_model(redactor()), "in", "-o", "out.csv", status=status)
    assert said in done.stderr and "Zorblat" not in done.output
    assert Path("out.csv").exists() == (status == 0)


@pytest.mark.parametrize(
    "spans",
    [
        [{"start": 0, "end": 4, "label": "WHO", "text": "Zorblat"}],
        [{"start": 5, "end": 12, "label": "WHO"}, {"start": 0, "end": 9, "label": "WHO"}],
        [{"text": "Zorblat"}],
    ],
)
def test_calibrating_a_redactor_quotes_nothing_either(spans):
    path = saved_rows([*made_up(60, 3), {"text": "Tell Zorblat now", "spans": spans}])
    done = run("calibrate", saved_model(redactor()), path, "-o", "out", "--redact", 0.9, status=1)
    assert "line 61" in done.stderr and "Zorb" not in done.output


@Language.component("tells_what_it_reads")
def tells_what_it_reads(doc):
    if "warn" in doc.text:
        warnings.warn(doc.text, stacklevel=2)
    if "fail" in doc.text:
        raise KeyError(doc.text)
    return doc


def test_another_librarys_errors_and_warnings_are_not_passed_on():
    nlp, secret = clone(redactor()), "Zorb" + "lat"
    nlp.add_pipe("tells_what_it_reads")
    with pytest.warns(UserWarning, match="not shown") as caught:
        commands.redact(nlp, saved_rows([{"text": f"warn {secret}"}]), "out.jsonl")
    assert not any(secret in str(warning.message) for warning in caught)
    with pytest.raises(ValueError, match="KeyError in tells_what_it_reads") as stopped:
        commands.redact(nlp, saved_rows([{"text": f"fail {secret}"}]), "other.jsonl")
    assert secret not in "".join(traceback.format_exception(stopped.value))
