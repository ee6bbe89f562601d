"""A simulated day: how many people are there, and for how many seconds."""

VISITS = [(0, 24), (1, 17), (0, 30), (2, 21), (0, 14), (1, 35), (0, 19), (2, 26), (0, 15)]
