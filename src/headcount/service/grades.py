"""Fruin's grades of crowding, from *Pedestrian Planning and Design*."""

from bisect import bisect_left

PEOPLE_PER_M2_AT_ONE_FT2 = 10.7639
FT2_PER_PERSON = {
    "walkway": (35, 25, 15, 10, 5),
    "stairs": (20, 15, 10, 7, 4),
    "queue": (13, 10, 7, 3, 2),
}


def grade_limits(kind: str) -> list[float]:
    """The most people per square metre of grades A to E."""
    return [PEOPLE_PER_M2_AT_ONE_FT2 / area for area in FT2_PER_PERSON[kind]]


def grade(people_per_m2: float, kind: str) -> str:
    return "ABCDEF"[bisect_left(grade_limits(kind), people_per_m2)]
