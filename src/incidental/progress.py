"""A progress bar for work that turns out to be long."""

from typing import Any

PATIENCE = 3  # seconds before the bar appears


def progress_bar(total: int | None, unit: str, shown: bool = True) -> Any:
    """A tqdm bar that stays hidden for the first few seconds, and leaves nothing behind."""
    from tqdm import tqdm  # slow to import, and most fits never need it

    options: dict[str, Any] = {} if shown else {"disable": True}  # or else TQDM_DISABLE decides
    return tqdm(total=total, unit=f" {unit}", delay=PATIENCE, leave=False, **options)
