"""The same small corpus in each kind of file."""

import gzip
import io
import json
import tarfile
import zipfile

import pyarrow as pa
from pyarrow import parquet

from .files import lines, table, workbook

TAGGED = [
    [("Ann", "B-PER"), ("Lee", "I-PER"), ("left", "O"), ("Bern", "B-LOC"), (".", "O")],
    [("It", "O"), ("rained", "O"), (",", "O"), ("again", "O"), (".", "O")],
    [("Ask", "O"), ("Bo", "B-PER"), ("now", "O"), (".", "O")],
]
WORDS = [[word for word, _ in sentence] for sentence in TAGGED]
TAGS = [[tag for _, tag in sentence] for sentence in TAGGED]
TEXTS = [" ".join(words) for words in WORDS]
SPANS = [[(0, 7, "PER"), (13, 17, "LOC")], [], [(4, 6, "PER")]]
FOUND = [[("Ann Lee", "PER"), ("Bern", "LOC")], [], [("Bo", "PER")]]
TOKENS = [(n, i, w, t) for n, some in enumerate(TAGGED, 1) for i, (w, t) in enumerate(some, 1)]
LISTS, MARKED = list(zip(WORDS, TAGS, strict=True)), list(zip(TEXTS, SPANS, strict=True))
NAMES = ["O", "B-PER", "I-PER", "B-LOC"]
NUMBERS = [list(map(NAMES.index, tags)) for tags in TAGS]
CLASSES = [
    ("is it late", "delay"),
    ("where is it", "delay"),
    ("pay me", "fee"),
    ("too dear", "fee"),
]


def conll(line, gap="\n", change=lambda tag: tag):
    return gap.join(
        "".join(f"{line.format(w=w, t=change(t), i=i, n=n)}\n" for i, (w, t) in enumerate(some, 1))
        for n, some in enumerate(TAGGED, 1)
    )


def hugging_face(columns, **names):
    features = {x: {"feature": {"names": v, "_type": "ClassLabel"}} for x, v in names.items()}
    return pa.table(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})


def as_parquet(data):
    parquet.write_table(data, out := io.BytesIO())
    return out.getvalue()


def as_arrow(data):
    with pa.ipc.new_stream(out := io.BytesIO(), data.schema) as stream:
        stream.write_table(data)
    return out.getvalue()


def zipped(files):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content.encode())
            archive.addfile(entry, io.BytesIO(content.encode()))
    return gzip.compress(out.getvalue())


def results(text, spans):
    return [{"start": a, "end": b, "text": text[a:b], "labels": [x]} for a, b, x in spans]


def short_export(i, text, answer, by=1):
    """As Label Studio writes it, with no key for a question that has no answer."""
    done = {"annotator": by, "annotation_id": by and 10 * i + by, "lead_time": 2.0}
    return (
        {"text": text, "source": "ab"[i % 2], "id": i} | ({"mine": answer} if answer else {}) | done
    )


def brat(text, spans):
    found = (f"T{i}\t{x} {a} {b}\t{text[a:b]}\n" for i, (a, b, x) in enumerate(spans))
    return "".join(found) + "#1\tAnnotatorNotes T0\tcheck\n"


def per_user(shares):
    return {
        f"{user}.jsonl": lines(
            {"id": i, "text": text, "label": spans if i in seen else [], "Comments": []}
            for i, (text, spans) in enumerate(MARKED)
        )
        for user, seen in shares.items()
    }


BRAT = {f"{i}.txt": text for i, text in enumerate(TEXTS)}
BRAT |= {f"{i}.ann": brat(*each) for i, each in enumerate(MARKED)} | {"annotation.conf": "[x]"}
FOLDERS = {f"mail/{label}/{i}.txt": f"{text}\n" for i, (text, label) in enumerate(CLASSES)}
PAIRS_OF_SPACY = [(text, {"entities": spans}) for text, spans in MARKED]
SAME_ENTITIES = {
    "conll: tag first": conll("{t}\t{w}"),
    "conll: a header": "word pos ner\n" + conll("{w} X {t}"),
    "conll: later columns": conll("{i}\t{w}\t{t}\t-\t-"),
    "conll: chunks after": conll("{w} {t} B-NP").replace("O B-NP", "O B-VP"),
    "conll: no empty lines": conll("{w} {t}", ""),
    "conll: counted": conll("{i} {w} {t}", ""),
    "conll: ids": conll("s{n}\t{w}\t{t}", ""),
    "conll: blank ids": "".join(f"{f's{n}' * (i == 1)}\t{w}\t{t}\n" for n, i, w, t in TOKENS),
    "conll: a space for a token": conll("{w} -X- _ {t}").replace("left", "  -X- _ O\nleft"),
    "conll: zero for O": conll("{w} {t}", change=lambda t: t.replace("O", "0") if t == "O" else t),
    "conll: suffixes": conll("{w} {t}", change=lambda t: t if t == "O" else f"{t[2:]}-{t[0]}"),
    "conll: fenced": f"```\n{conll('{w} {t}')}```\n",
    "conllu: MISC": conll("{i}\t{w}\t_\tX\t_\t_\t0\tdep\t_\tCorrectSpaceAfter=No|name={t}"),
    "conllu: only entities marked": conll("{i}\t{w}\t_\tX\t_\t_\t0\t_\t_\tNE={t}").replace(
        "NE=O", "_"
    ),
    "conllu: an eleventh column": conll("{i}\t{w}\t_\tX\t_\t_\t0\tdep\t_\t_\t{t}"),
    "conllu: its own columns": "# global.columns = ID FORM NE\n" + conll("{i}\t{w}\t{t}"),
    "iob: bars": "".join(" ".join(f"{w}|X|{t}" for w, t in some) + "\n" for some in TAGGED),
    "iob: slashes": "".join(" ".join(f"{w}/{t}" for w, t in some) + "\n" for some in TAGGED),
    "token-table: ids": table([("sentence_id", "n", "word", "label"), *TOKENS]),
    "token-table: blank ids": table(
        [("Sentence #", "Word", "POS", "Tag")]
        + [(f"Sentence: {n}" * (i == 1), w, "X", t) for n, i, w, t in TOKENS]
    ),
    "token-table: pandas's index": table(
        [("", "sent", "token", "ner"), *((k, n, w, t) for k, (n, _, w, t) in enumerate(TOKENS))]
    ),
    "token-table: no header": table((w, t) for _, _, w, t in TOKENS),
    "token-table: empty rows": table(
        [("word", "tag"), *(x for s in TAGGED for x in (*s, ("", "")))]
    ),
    "token-table: beside the text": table(
        [("text", "token", "tag"), *((TEXTS[n - 1], w, t) for n, _, w, t in TOKENS)]
    ),
    "token-table: excel": workbook(
        A=[("Satz", "Wort", "Klasse"), *((n, w, t) for n, _, w, t in TOKENS)]
    ),
    "token-table: json": lines({"doc_id": n, "word": w, "tag": t} for n, _, w, t in TOKENS),
    "token-lists: json": lines({"id": 1, "words": w, "pos": w, "ner": t} for w, t in LISTS),
    "token-lists: pairs": json.dumps(TAGGED),
    "token-lists: two lists": lines(LISTS),
    "token-lists: python": table([("tokens", "tags"), *LISTS]),
    "token-lists: numpy": table([("tokens", "tags"), *LISTS]).replace("', '", "' '"),
    "token-lists: commas": table(
        [("sentence", "word_labels"), *((" ".join(w), ",".join(t)) for w, t in LISTS)]
    ),
    "token-lists: spaces": "".join(f"{' '.join(w)}\t{' '.join(t)}\n" for w, t in LISTS),
    "parquet: class names": as_parquet(
        hugging_face(
            {"tokens": WORDS, "chunk_tags": NUMBERS, "ner_tags": NUMBERS},
            ner_tags=NAMES,
            chunk_tags=["O", "B-NP", "I-NP", "B-VP"],
        )
    ),
    "datasets: saved": zipped(
        {
            "state.json": "{}",
            "data-0.arrow": as_arrow(hugging_face({"tokens": WORDS, "tags": NUMBERS}, tags=NAMES)),
        }
    ),
    "brat: zipped": zipped(BRAT),
    "python: a script": f"import spacy\n\nTYPES = []\nTRAIN_DATA = {PAIRS_OF_SPACY}\nspacy.x()\n",
    "python: a bare list": repr(PAIRS_OF_SPACY),
    "ner-annotator: a gap": json.dumps(
        {"classes": ["PER"], "annotations": [None, *PAIRS_OF_SPACY]}
    ),
    "dataturks: lines": lines(
        {
            "content": t,
            "annotation": [{"label": [x], "points": [{"start": a, "end": b - 1}]} for a, b, x in s],
        }
        for t, s in MARKED
    ),
    "doccano: zip": zipped(per_user({"all": [0, 1, 2]})),
    "doccano: a file each": zipped(per_user({"admin": [], "ann": [0], "bo": [0, 2]})),
    "doccano: old": lines(
        {
            "id": i,
            "text": t,
            "meta": {},
            "annotations": [
                {"label": x, "start_offset": a, "end_offset": b, "user": u}
                for a, b, x in s
                for u in (1, 2)
            ],
        }
        for i, (t, s) in enumerate(MARKED)
    ),
    "doccano: unvisited": lines(
        {"id": i, "text": t, "label": s} for i, (t, s) in enumerate(MARKED + [("Ann", [])] * 9)
    ),
    "label-studio-min: json": json.dumps(
        [short_export(i, t, results(t, s), by) for i, (t, s) in enumerate(MARKED) for by in (1, 2)]
        + [short_export(9, "Ann is not done", None, None)]
    ),
    "label-studio-min: csv": table(
        [("annotation_id", "annotator", "id", "mine", "text")]
        + [(i, 1, i, json.dumps(results(t, s)) if s else "", t) for i, (t, s) in enumerate(MARKED)]
    ),
    "prodigy: rejected spans": lines(
        {
            "text": t,
            "answer": "accept",
            "spans": [
                {"start": 0, "end": 2, "label": "LOC", "answer": "reject"},
                *({"start": a, "end": b, "label": x, "answer": "accept"} for a, b, x in s),
            ],
        }
        for t, s in MARKED
    ),
    "columns: names by type": lines(
        {"input": t, "output": {"entities": {x: [t[a:b]] for a, b, x in s}}} for t, s in MARKED
    ),
    "json: a column at a time": json.dumps(
        {
            "text": dict(enumerate(t for t, _ in MARKED)),
            "spans": dict(enumerate(s for _, s in MARKED)),
        }
    ),
    "columns: names under label": table(
        [("text", "label"), *((t, {x: [t[a:b]] for a, b, x in s}) for t, s in MARKED)]
    ),
    "columns: Presidio's keys": lines(
        {
            "full_text": t,
            "masked": f"{t} {{{{X}}}}",
            "spans": [
                {"entity_type": x, "entity_value": t[a:b], "start_position": a, "end_position": b}
                for a, b, x in s
            ],
        }
        for t, s in MARKED
    ),
    "token-spans: GLiNER": lines(
        {"tokenized_text": w, "ner": s}
        for w, s in zip(WORDS, ([(0, 1, "PER"), (3, 3, "LOC")], [], [(1, 1, "PER")]), strict=True)
    ),
    "label-studio: taxonomy": lines(
        {
            "data": {"text": t},
            "annotations": [
                {"result": [{"value": {"start": a, "end": b, "taxonomy": [[x]]}} for a, b, x in s]}
            ],
        }
        for t, s in MARKED
    ),
    "prodigy: a pass for each type": lines(
        {
            "text": t,
            "_input_hash": i,
            "_session_id": f"{kind}-{who}",
            "spans": [span for span in s if span[2] == kind and (who != "bo" or i == 2)],
            "answer": "accept",
        }
        for kind, who in [("PER", "ann"), ("PER", "bo"), ("PER", "cy"), ("LOC", "ann")]
        for i, (t, s) in enumerate(MARKED)
    ),
    "columns: any name": lines({"text": t, "by": 1, "mentions": results(t, s)} for t, s in MARKED),
    "columns: spans that are tags": lines(
        {"text": t, "spans": [(t.index(w), t.index(w) + len(w), tag) for w, tag in some]}
        for t, some in zip(TEXTS, TAGGED, strict=True)
    ),
}
INTENTS = {"delay": ["is it late", "where is it"], "fee": ["pay me", "too dear"]}
SAME_CLASSES = {
    "fasttext: first": "".join(f"__label__{x} {t}\n" for t, x in CLASSES),
    "fasttext: a comma": "".join(f"__label__{x} , {t}\n" for t, x in CLASSES),
    "fasttext: last": "".join(f"{t}\t__label__{x}\n" for t, x in CLASSES),
    "folders: zip": zipped(FOLDERS | {"mail/README": "About", "mail/unsup/9.txt": "hm"}),
    "folders: tar": tarred(FOLDERS),
    "rasa: yaml": 'version: "3.1"\nnlu:\n- intent: delay\n  examples: |\n    - is it late\n'
    "    - where is it\n- synonym: it\n  examples: |\n    - that\n- intent: fee\n  examples:\n"
    "  - text: |\n      pay me\n    metadata: {mood: cross}\n  - text: too dear\n",
    "rasa: markdown": "## intent:delay\n- is it late <!-- new -->\n* where is it\n\n"
    "## lookup:x\n- that\n\n## intent:fee\n- pay me\n- too dear\n",
    "rasa-json: examples": json.dumps(
        {"rasa_nlu_data": {"common_examples": [{"text": t, "intent": x} for t, x in CLASSES]}}
    ),
    "intents: wrapped": json.dumps(
        {"intents": [{"tag": x, "patterns": t, "responses": ["Hm"]} for x, t in INTENTS.items()]}
    ),
    "intents: bare": json.dumps([{"intent": x, "examples": t} for x, t in INTENTS.items()]),
    "python: cats": "DATA = " + repr([(t, {"cats": {x: 1.0}}) for t, x in CLASSES]),
    "dataturks: labels": lines({"content": t, "annotation": {"labels": [x]}} for t, x in CLASSES),
    "doccano: unvisited": lines(
        {"id": i, "text": t, "label": x, "Comments": []}
        for i, (t, x) in enumerate([("unseen", []), *((t, [x]) for t, x in CLASSES)])
    ),
    "label-studio-min: choices": json.dumps(
        [short_export(i, t, x, 1 + i % 2) for i, (t, x) in enumerate(CLASSES)]
    ),
    "parquet: class names": as_parquet(
        hugging_face(
            {"text": [t for t, _ in CLASSES] + ["hm"], "label": [0, 0, 1, 1, -1]},
            label=["delay", "fee"],
        )
    ),
    "prodigy: a pass for each label": lines(
        {"text": t, "_input_hash": i, "label": y, "answer": "accept" if x == y else "reject"}
        for y in INTENTS
        for i, (t, x) in enumerate(CLASSES)
    ),
    "columns: no entities": lines({"text": t, "intent": x, "entities": []} for t, x in CLASSES),
    "columns: an annotator": table(
        [("text", "annotator", "team"), *((t, i % 2, x) for i, (t, x) in enumerate(CLASSES))]
    ),
    "csv: spare columns": "v1,v2,,\ndelay,is it late,,\ndelay,where is it,then,\n"
    "fee,pay me,,\nfee,too dear,,\n",
    "csv: fenced": f"```csv\n{table([('text', 'label'), *CLASSES])}```\n",
}
