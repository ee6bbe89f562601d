"""A site's hub, on a clock of the test's own."""

import time

from headcount.core.records import Count, Crossing
from headcount.service.hub import Hub
from headcount.service.reports import Report
from headcount.service.setup import setups_of
from headcount.service.site import read_site
from headcount.service.store import Store

START_S = 1_800_000_000
RADIO = '[sensors.{}]\nzone = "hall"\nsource = "two.dat"\nmodel = "room.model"\n'
DOOR = '[sensors.door]\nzone = "hall"\nsource = "camera://9"\nlines = [[0, 0, 0, 9]]\n'
HALL = "[zones.hall]\ncapacity = 10\narea_m2 = 20\n" + RADIO.format("a")


def crossing(entered=0, exited=0, line=1):
    """What a door's camera says."""
    ways = ["in"] * entered + ["out"] * exited
    return {"people": Count(0, 0, 1), "crossings": tuple(Crossing(0, line, w, 1) for w in ways)}


class Clocked:
    def __init__(self, path, start_s):
        self.path, self.site, self.start_s = path, read_site(path), start_s
        self.store, self.elapsed_s = Store(self.site.database, self.site.capacities), 0
        self.hub = Hub(self.site, setups_of(self.site, path), self.store)
        self._started_s = time.monotonic()

    def run(self, ticks, step_s=1, **said):
        for _ in range(ticks):
            self.elapsed_s += step_s
            now_s = self._started_s + self.elapsed_s
            for name, what in said.items():
                fields = {"people": Count(what, what, what)} if isinstance(what, int) else what
                self.hub.tell(Report(sensor=name, made_s=now_s, **fields))
            self.hub.tick(now_s, self.start_s + self.elapsed_s)
        return self.hub.status.zones.get("hall")

    def alerts(self):
        return [(a.kind, a.closed_s is None) for a in self.store.alerts(before_id=99, limit=99)]

    def history(self):
        return self.store.readings("hall", 0, 2 * START_S, 10**6)
