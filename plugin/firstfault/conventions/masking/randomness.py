"""Tells a random string, such as a key, from words that are written together, such as a class's name."""

from itertools import pairwise

_FOLLOWERS = (
    "a:bcdgiklmnprstuvwy b:aeijlorsuy c:acehiklortu d:adeilorsu e:acdefgilmnpqrstvwxy f:aefiloru g:ehilnrsu h:aeiort "
    "i:abcdefglmnoprstvxz j:aosu k:aeis l:adefilostuy m:abeimopsu n:acdefgiklnostuv o:abcdfgiklmnoprstuvw "
    "p:aeiloprstuy q:lu r:acdegiklmnorstuy s:acehiklopqstuy t:acdehilmoprstuy u:abcdefilmnprst v:aeio w:aehior "
    "x:ceipt y:mpst z:eo"
)
"""For each letter, those that commonly follow it in English words and in the names that programs use."""
_COMMON = {entry[0] + follower for entry in _FOLLOWERS.split() for follower in entry[2:]}
_MOST_ODD = 0.4
"""Random letters have about 0.65 odd pairs, or 0.75 in mixed case. The names of Java classes have about 0.15."""


def is_random(text: str, shortest: int) -> bool:
    """Whether `text` has `shortest` letters and digits or more, and too few of them follow each other as in words."""
    signs = [sign for sign in text if sign.isalnum()]
    if len(signs) < shortest:
        return False
    odd = sum((a + b).lower() not in _COMMON or (a.islower() and b.isupper()) for a, b in pairwise(signs))
    return odd > _MOST_ODD * (len(signs) - 1)


def is_mixed_case(text: str) -> bool:
    """Ids that people read, such as UUIDs and pods' names, are in one case. Most keys are not."""
    return not text.islower() and min(sum(map(str.isupper, text)), sum(map(str.islower, text))) >= max(
        len(text) // 8, 2
    )
