"""Any records: a text in one column, and its labels or entities in others."""

from ..read.column_roles import rows_of
from ..read.protocol import Format, last_resort
from ..read.records import Records

FORMAT = Format(("columns",), Records, last_resort, rows_of)
