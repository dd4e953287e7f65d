"""A data frame with a caption. A pandas Styler has one too, but its random ids fail nbval."""

from dataclasses import dataclass
from html import escape

import pandas as pd


@dataclass(frozen=True, repr=False, eq=False)
class Captioned:
    """Shows `frame` under `caption`, which is plain text. Print numbers it within its chapter."""

    frame: pd.DataFrame
    caption: str

    def __repr__(self) -> str:
        return f"{self.caption}\n{self.frame.to_string()}"

    def _repr_html_(self) -> str:
        return self.frame.to_html().replace("<thead>", f"<caption>{escape(self.caption)}</caption><thead>", 1)
