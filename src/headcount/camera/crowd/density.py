"""The four classes of density."""

from bisect import bisect_right

CLASSES = ("none", "low", "medium", "high")
FROM_PEOPLE = (1, 100, 400)
LEAST_SHARE = 0.1


def photo_class(people: float) -> int:
    return bisect_right(FROM_PEOPLE, round(people))


def region_class(people: float, share: float) -> int:
    """The class of a photo that is filled as the region is, so pixels play no part.

    A region counts as a tenth of the picture at least, or one distant head would be a crowd.
    """
    return max(photo_class(people / max(share, LEAST_SHARE)), 1)
