"""Lists of words that are names, or that never are.

Saved redactors weigh a word by these lists, so a change to one changes their answers. To know more
words elsewhere, add a new list.
"""

from importlib.resources import files


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


# Statuses, and other words that are written with a capital or are missing from dictionaries.
NEVER_NAMES = _words(
    "monday tuesday wednesday thursday friday saturday sunday january february march july "
    "september october november december hi hello hey dear thanks regards cheers sincerely re "
    "fwd fw cc ok okay pls plz thx asap fyi lol tel iban faq app online login website email sms "
    "omg lmao wtf im cust callback "
    "mr mrs ms dr prof sir madam team support customer admin system bot "
    "open opened reopened closed new pending solved resolved unresolved done active inactive hold "
    "waiting progress escalated cancelled canceled refunded paid unpaid shipped delivered failed "
    "approved rejected completed draft archived spam low medium normal high urgent critical yes "
    "no true false none null nan unknown unassigned other "
    "offen geschlossen neu erledigt gelost wartend ausstehend bearbeitung storniert bezahlt aktiv "
    "abgeschlossen niedrig mittel hoch dringend ja nein ouvert ouverte ferme fermee clos nouveau "
    "resolu attente cours annule paye actif basse moyenne haute oui non abierto cerrado nuevo "
    "pendiente resuelto cancelado pagado activo baja media alta urgente aperto chiuso nuovo "
    "risolto attesa annullato aberto fechado novo pendente resolvido gesloten nieuw opgelost "
    "otwarte zamkniete"
)
# Given names that are ordinary words too, and that models therefore miss.
ALSO_WORDS = _words(
    "amber anna april art autumn basil ben bill billy bob brook carol chuck cliff daisy dawn dean "
    "don drew earl faith fern frank gene ginger grace grant guy harry hazel heather holly hope "
    "hunter iris ivy jack jade jasmine jay jenny jimmy john joy june ken lance lee lily maria "
    "mark martin mason matt max may melody mike miles molly nick norm olive pat pearl penny peter "
    "poppy ray rich rob robin rose ruby ruth sally sandy sue summer ted tom victor violet wade will"
)
# The mean of these names' static vectors is the direction in which other names lie.
TYPICAL_NAMES = _words(
    "James Mary Robert Linda Michael Sarah David Emma Daniel Laura Carlos Sofia Luis Elena Pierre "
    "Camille Hans Greta Marco Giulia Ivan Olga Omar Fatima Raj Anita Wei Yuki Kwame Amara Lars "
    "Ingrid Johnson Williams Murphy Garcia Rodriguez Schmidt Rossi Dubois Novak Petrov Hassan "
    "Patel Wang Kim Nguyen Suzuki Cohen Andersson"
)
# Surnames that are ordinary words too.
SURNAME_WORDS = _words(
    "baker banks barber bell berg bird bishop black booth brown burns bush butler carpenter "
    "castle church cole cook cox cross day field fields fisher ford foster fox freeman gray green "
    "grey hall hart hill hunt king knight lamb lane long love mann marsh miller mills moss page "
    "palmer park porter potter price reed rice rivers shaw shepherd singer smith snow stone "
    "strong swift turner walker ward waters weaver webb wells west white winter wolf wood woods "
    "young"
)
# Common names that a dictionary may list, because a place or a famous person has them.
PROPER_NAMES = _words(
    "aaron abel abraham adam adams adrian agnes albert alexander alfred ali alice allen amos "
    "anderson andrew anne anselm anthony antony armstrong arnold arthur austin bailey baldwin "
    "barbara barton benedict benjamin bennett bernard betty boris bradley brian bruce bruno "
    "caesar calvin campbell carl caroline carson carter catherine charles charlie charlotte chen "
    "christina christopher clark claude collins constantine cooper cynthia cyril dale daniel "
    "daphne david davis diana dolores dominic donna douglas duncan edgar edward edwards edwin eli "
    "elijah elizabeth ellen emma eugene eva evans eve fatima ferdinand fitzgerald florence "
    "francis franklin fred frederick gabriel garcia gary george gilbert gloria gordon graham "
    "gregory hamilton hank hannah hans harris harrison harvey helen helena henry howard hudson "
    "hugh hughes hugo ian irene isaac isabella isaiah ivan jackson jacob james jan jane jason "
    "jean jefferson jennifer jeremiah jerome jerry jesse jill joe johnny johnson jonah jonathan "
    "jones jordan joseph joshua juan judith julia julian karl kate kelly kennedy kent kim laura "
    "lawrence leo leon leonard lewis li lincoln linda louis lucy luke luther madison margaret "
    "marshall martha mary matthew mei michael mitchell mohammed monica moore morgan morris moses "
    "muhammad murphy murray nancy naomi nelson newton nicholas noah norman oliver oscar owen "
    "parker patrick paul perry philip phoebe rachel ralph raphael rebecca regina richard "
    "richardson robert roberts robinson rogers roger rosa ross russell sam samuel sarah saul "
    "scott simon sofia sophia stanley stephen stevens stewart stuart sullivan susan sydney taylor "
    "teresa theresa thomas thompson tim timothy toby tony tyler valerie veronica victoria vincent "
    "virginia wallace walter wang warren washington watson wayne wei william williams wilson "
    "wright wu yang"
)
# Dictionary words that are mostly names of people or places. `scripts/name_like_words.py` made it.
NAME_LIKE_WORDS = _words((files(__package__) / "name_like_words.txt").read_text("ascii"))
