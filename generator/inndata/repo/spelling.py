"""Finds the word that a user probably meant."""

from collections.abc import Collection


def closest(word: str, candidates: Collection[str], cutoff: float = 0.7) -> str | None:
    """Return the candidate that is most like `word`, or None if none is close. Letter case is ignored."""
    if not candidates:
        return None
    from difflib import get_close_matches  # only a repo with mistakes pays for this import

    by_lower_case = {candidate.lower(): candidate for candidate in candidates}
    matches = get_close_matches(word[:100].lower(), by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[matches[0]] if matches else None
