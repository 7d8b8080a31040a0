"""Runs the Python files of a tree, and those of Salt's library, for Brine."""

import sys

# Whether `salt` is Salt's own package, and not Brine's small helpers.
HAS_LIBRARY = "--salt-library" in sys.argv


class EngineNeeded(BaseException):
    """It is no `Exception`, as Salt's modules catch those and go on as if nothing had been found."""

    def __str__(self) -> str:
        return f"it needs Salt's own engine or transport ({self.args[0]}), which Brine does not run"
