"""The kinds of head that a text classifier can have.

This file imports no torch, so that the factories can check a config's `mode` without loading it.
"""

from typing import Literal

Mode = Literal["cvae", "aleatoric", "mc", "plain"]
