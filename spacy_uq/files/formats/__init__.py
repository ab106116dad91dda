"""Every format. The one that is surest of an input reads it, and a tie goes to the first listed."""

from . import (
    archive,
    arrow,
    brat,
    class_folders,
    conll,
    conllu,
    dataturks,
    delimited,
    docbin,
    doccano,
    excel,
    fasttext,
    files,
    intents,
    iob,
    json_values,
    label_prefix,
    label_studio,
    label_studio_min,
    named_columns,
    ner_annotator,
    parquet,
    plain_text,
    prodigy,
    python_literal,
    rasa,
    rasa_json,
    saved_dataset,
    span_table,
    token_lists,
    token_spans,
    token_table,
    undecoded,
)

FORMATS = tuple(
    module.FORMAT
    for module in (
        # Folders
        brat, saved_dataset, class_folders, files,
        # Bytes
        excel, archive, parquet, arrow, docbin, undecoded,
        # Text
        python_literal, json_values, conllu, fasttext, rasa, conll, iob, delimited, label_prefix,
        plain_text,
        # Records
        label_studio, label_studio_min, prodigy, dataturks, ner_annotator, rasa_json, intents,
        token_spans, token_lists, doccano, token_table, span_table, named_columns,
    )
)  # fmt: skip
BY_NAME = {name: each for each in FORMATS for name in each.names}
