"""Any records: a text in one column, and its labels or entities in others."""

from ..column_roles import rows_of
from ..protocol import Format, last_resort
from ..records import Records

FORMAT = Format(("columns",), Records, last_resort, rows_of)
