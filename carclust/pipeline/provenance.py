"""Where a model came from, which decides what may replace it and who may read it."""

import secrets
from dataclasses import dataclass, field, replace

from carclust.access import Access, open_inputs


@dataclass(frozen=True)
class Provenance:
    """Made with a fit's data while its table is open, and handed on to every revision."""

    origin: str = field(default_factory=lambda: secrets.token_hex(8))  # names the first fit
    updated: bool = False
    renamed: bool = False
    recipe: str | None = None  # the text that repeats the first fit, once it has been written
    names: dict[int, str] = field(default_factory=dict)  # the segments' when the model was read
    access: Access = field(default_factory=open_inputs)

    def with_new_rows(self) -> "Provenance":
        """That of the same model, refitted on the table that is open."""
        return replace(self, updated=True, access=self.access & open_inputs())

    def refitted(self) -> "Provenance":
        """That of a fresh fit on the same data."""
        return Provenance(recipe=self.recipe, access=self.access)
