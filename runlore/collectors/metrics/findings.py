"""What a query turned up, before it is written into the notebook."""

from dataclasses import dataclass
from datetime import datetime

from runlore.domain.notebook import Place, Sign


@dataclass(frozen=True, slots=True)
class Finding:
    place: Place
    text: str
    # None for a reading that is normal.
    sign: Sign | None
    at: datetime | None
    # Why the server's answer may be incomplete.
    warning: str = ""
