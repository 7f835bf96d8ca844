"""Progress bars, for terminals and notebooks but not for log files."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(wanted: bool, **settings: Any) -> tqdm:
    """A text bar that clears itself. ``tqdm.auto`` would warn in a notebook without widgets."""
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(disable=not (wanted and watched), leave=False, **settings)
