"""The words that say what kind of number stands beside them."""

import re

REFERENCE = "REFERENCE"  # an order number or the like, which is not private

_WORDS = {
    "NATIONAL_ID": (
        "ssn|ss#|social security|social insurance|national insurance|nino|nhs|itin|tin|"
        "(?:national|tax|taxpayer|personal|government|citizen) (?:id|identity|identification|"
        "number|no|file)|(?:id|identity) (?:card|number)|passport|driver'?s? licen[cs]e|"
        "driving licen[cs]e|sin|tfn|bsn|burgerservicenummer|pesel|cpf|curp|dni|nie|nif|nir|insee|"
        "aadhaa?r|ahv|hetu|cpr|personnummer|codice fiscale|steuer ?-?id\\w*|idnr|"
        "\\w*ausweis\\w*|sozialversicherungs\\w*|s[ée]curit[ée] sociale"
    ),
    "CARD": "(?:credit|debit)?cards?|cc|visa|mastercard|amex|\\w*karte|carte|tarjeta",
    "PHONE": (
        "(?:tele|cell)?phones?|phonenumber|phoned|tel|ph|mob|mobile?|cell|fax|landline|msisdn|"
        "call(?:s|ed|ing|back)?|dial|ring|whatsapp|sms|voicemail|vm|(?:text|reach|contact) "
        "(?:me|us|him|her|them)|(?:my|his|her|their|contact|new|home|work) (?:number|no)|"
        "telefon\\w*|handy\\w*|rufnummer|t[ée]l|t[ée]l[ée]phone|tel[ée]fono|m[óo]vil|celular"
    ),
    REFERENCE: (
        "orders?|invoices?|tickets?|ref|reference|tracking|shipment|parcel|booking|transaction|"
        "receipt|serial|sku|isbn|ean|case|po|amount|total|price|timestamp|duration|id|"
        "bestell\\w*|auftrags?\\w*|rechnungs?\\w*|commande|facture|pedido|factura|ordine"
    ),
}
_KEYWORD = re.compile(
    "|".join(rf"(?<![^\W\d_])(?P<{kind}>{words})(?![^\W\d_])" for kind, words in _WORDS.items()),
    re.I,
)
_BEFORE, _AFTER = 40, 24  # how many characters away a keyword still counts
_SENTENCE_END = re.compile(r"\n|[.!?] ")
_WORD_BREAK = re.compile(r"_|(?<=[a-z])(?=[A-Z])")


def as_words(heading: str) -> str:
    """Turn a column's name, such as `homePhone` or `home_phone`, into "home phone"."""
    return _WORD_BREAK.sub(" ", heading).lower()


def _keywords(text: str) -> list[re.Match[str]]:
    return list(_KEYWORD.finditer(as_words(text)))


def announced(text: str, start: int, end: int, heading: str) -> str | None:
    """The kind of number that the keywords around `text[start:end]` announce, if any.

    The nearest keyword before the number decides, so "call me about order 5512034" is a reference.
    With none there, the column's heading decides, and then the words that follow.
    """
    before = text[max(0, start - _BEFORE) : start]
    for keyword in reversed(_keywords(before)):
        # A word such as "order" leaves the number unhidden, so it counts only directly before it.
        between = keyword.string[keyword.end() :]
        is_direct = len(between) <= 12 and "\n" not in between and keyword[0] != "id"
        if keyword.lastgroup != REFERENCE or is_direct:
            return keyword.lastgroup
    for nearby in (heading, _SENTENCE_END.split(text[end : end + _AFTER])[0]):
        kinds = [keyword.lastgroup for keyword in _keywords(nearby)]
        if kinds and kinds[-1] != REFERENCE:
            return kinds[-1]
        if kinds and nearby is heading:
            return REFERENCE
    return None
