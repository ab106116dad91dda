"""What a column's name says of its cells, in the larger European languages."""

import re
from enum import Enum, auto
from functools import lru_cache

from ..names.recurrences import folded
from ..patterns.keywords import as_words


class Heading(Enum):
    BIRTH = auto()
    ADDRESS = auto()  # a postal address, a street or a postcode
    PROSE = auto()
    IDENTIFIER = auto()
    CATEGORY = auto()  # a status, a product, a place: anything that has a name and is no person
    PERSON = auto()
    EVENT = auto()  # the date on which something happened
    OTHER = auto()  # a usual heading that says nothing more
    UNKNOWN = auto()


# The words are in lower case and have no accents. The first kind that matches any word is taken,
# so "agent notes" is prose, "customer id" an identifier and "product name" a category.
_WORDS = {
    Heading.BIRTH: (
        r"dob|yob|b ?day|\w*birth\w*|born|geb|geburts\w*|geboren|geboorte\w*|naissance|"
        r"nacimiento|nascimento|nascita|urodzenia|fodelse\w*|fodsels\w*|syntyma\w*|narozeni|"
        r"рождения|生年月日|出生\w*|生日"
    ),
    Heading.PROSE: (
        r"texts?|texte|texto|testo|tekst|body|content|messages?|subject|summary|description|"
        r"notes?|comments?|remarks?|feedback|review|reply|answer|question|transcript|details|"
        r"nachricht|betreff|beschreibung|\w*notiz\w*|kommentar|bemerkung\w*|objet|sujet|"
        r"commentaires?|mensaje|asunto|notas?|comentarios?|descripcion|messaggio|oggetto|"
        r"mensagem|assunto|bericht|onderwerp|opmerking\w*|wiadomosc|tresc"
    ),
    Heading.IDENTIFIER: r"ids?|uuid|guid|no|nr|num|number|\w*nummer|numero|count|code|ref|sku",
    Heading.CATEGORY: (
        r"status|state|stage|priority|severity|type|kind|category|tags?|labels?|topic|channel|"
        r"intent|outcome|"
        r"queue|team|group|department|role|plan|tier|segment|product|item|brand|model|company|"
        r"organi[sz]ation|city|country|region|language|currency|method|carrier|colou?r|browser|"
        r"file|event|campaign|project|reason|resolution|sentiment|zustand|prioritat|kategorie|"
        r"typ|kanal|abteilung|produkt\w*|artikel\w*|firm(?:a|en\w*)|stadt|ort|land|statut|etat|"
        r"priorite|categorie|produit|ville|pays|societe|entreprise|estado|estatus|prioridade?|"
        r"tipo|categoria|canal|producto|ciudad|pais|empresa|stato|priorita|prodotto|citta|"
        r"paese|produto|cidade|prioriteit|stad"
    ),
    Heading.PERSON: (
        r"(?:first|last|full|sur|fore|nick|user|given|family|middle|[fl])?names?|person|people|"
        r"customer|client|contact|user|agent|assignee|assigned|owner|author|requester|requestor|"
        r"reporter|submitter|sender|recipient|caller|employee|manager|supervisor|patient|doctor|"
        r"student|teacher|member|guest|buyer|applicant|candidate|\w*holder|reviewer|approver|"
        r"login|handle|alias|twitter|kin|spouse|guardian|"
        r"technician|rep|by|who|(?:vor|nach|familien|kunden|benutzer)name|kund(?:e|in)|"
        r"\w*bearbeiter\w*|mitarbeiter\w*|ansprechpartner\w*|absender|empfanger|(?:pre)?nom|"
        r"conseiller|auteur|responsable|demandeur|nombres?|apellidos?|cliente|agente|autore?|"
        r"usuario|(?:cog|sobre)?nome|operatore|\w*naam|klant|medewerker|imie|nazwisko|klient|"
        r"\w*namn|\w*navn|\w*nimi|jmeno|prijmeni|имя|фамилия|фио|клиент|姓名|氏名|名前"
    ),
    Heading.EVENT: (
        r"created|updated|modified|opened|closed|resolved|ordered|order|shipped|delivered|paid|"
        r"due|invoice|purchase|start|end|joined|hired?|signup|since|timestamp|erstellt|"
        r"bestell\w*|rechnung\w*|creation|commande|creacion|pedido|review|comment|message|reply"
    ),
    Heading.OTHER: (
        r"date|time|year|amount|total|price|quantity|qty|score|rating|title|ticket|e ?mail|"
        r"phone|mobile|tel|address|street|zip|postcode|iban|card|ip|url|value|datum|betrag|"
        r"preis|telefono?|telephone|adresse|montant|prix|fecha|importe|correo|data|importo|valor"
    ),
}
_PATTERNS = {kind: re.compile(rf"\b(?:{words})\b") for kind, words in _WORDS.items()}
# In English the last word says what is meant: a "product owner" is a person.
_ENDS_IN_A_ROLE = re.compile(
    r"\b(?:author|owner|manager|lead(?:er)?|member|contact|sender|recipient|user|person|assignee|"
    r"customer|rep|by)(?: (?:first |last |full )?name)?$"
)
# A "review id" or a "date of comment" is a fact about a text, and is not the text itself.
_ABOUT_A_TEXT = re.compile(
    rf"\b(?:{_WORDS[Heading.IDENTIFIER]}|date|(?:date)?time|timestamp|datum|year|utc|created|"
    r"updated|at|status|type|score|rating)$|^(?:id|date|datum|fecha) "
)
_ENDS_IN_AN_ADDRESS = re.compile(
    r"(?:\b(?:address|addr|street|house number|zip|postal(?= code)|plz|adres|direccion|"
    r"domicilio|calle|rue|indirizzo|endereco|morada|ulica|cep|code postal|codigo postal|адрес|"
    r"住所|地址)|\b(?:post|zip) ?code|adresse|anschrift|strasse|straat|postleitzahl)"
    r"(?: (?:line|code|name))?$"
)
_NOT_POSTAL = re.compile(r"mail(?!ing)|\b(?:ip|ipv|mac|web|remote|server|host|wallet)\b")
# Under such a key, it is the enclosing key that says what is meant, as in `product.name`.
_SAYS_LITTLE = re.compile(r"names?|first|last|full|display|value|line|date|year|month|day")


@lru_cache(maxsize=4096)
def kind_of(*keys: str) -> Heading:
    """Classify a column by its name, or by the keys that lead to a value in nested JSON."""
    words = [re.sub(r"[\W\d]+", " ", folded(as_words(key))).strip() for key in keys[-2:]]
    heading = " ".join(words) if _SAYS_LITTLE.fullmatch(words[-1]) else words[-1]
    if _ENDS_IN_AN_ADDRESS.search(heading) and not _NOT_POSTAL.search(heading):
        return Heading.ADDRESS
    if _ENDS_IN_A_ROLE.search(heading):
        return Heading.PERSON
    kinds = [kind for kind, pattern in _PATTERNS.items() if pattern.search(heading)]
    if Heading.PROSE in kinds and _ABOUT_A_TEXT.search(heading):
        kinds.remove(Heading.PROSE)
        kinds.append(Heading.OTHER)
    return kinds[0] if kinds else Heading.UNKNOWN
