"""These test how alerts reach a webhook and a real mail server, both on loopback."""

import itertools
import json
import threading
import time
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from aiosmtpd.controller import Controller

from headcount.core.records import Count
from headcount.service.alerts import Alert
from headcount.service.delivery import Courier, NotDeliveredError, Router, poster
from headcount.service.reports import Report
from headcount.service.site import read_site
from headcount.service.store import Message
from tests.network import free_port, until
from tests.service.clocked import DOOR
from tests.service.sites import ADMIN, ADMIN_TOKEN, NAME, PHOTO_SITE

FIELDS = ["id", "zone", "kind", "sensor", "message", "open", "opened_at", "closed_at"]


@contextmanager
def webhook(*first_replies, port=0):
    """It gives these statuses and locations first, and then takes every post."""
    replies = list(first_replies)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.posts.append((self.path, body))
            status, location = replies.pop(0) if replies else (204, "")
            self.send_response(status)
            self.send_header("Location", location)
            self.end_headers()

    with HTTPServer(("127.0.0.1", port), Handler) as server:
        server.posts, server.url = [], f"http://127.0.0.1:{server.server_port}/secret"
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server
        finally:
            server.shutdown()


def with_webhook(url):
    return PHOTO_SITE.replace("[alerts]", f'[alerts]\nwebhook = "{url}"')


def test_a_webhook_gets_its_alert_despite_a_failure(serve, site_file):
    with webhook((503, "")) as hook:
        serve(site_file(with_webhook(hook.url)))
        until(lambda: len(hook.posts) == 2)
    assert [(p["id"], p["kind"], p["zone"]) for _, p in hook.posts] == [
        (1, "over_capacity", NAME)
    ] * 2
    assert [*hook.posts[0][1]] == FIELDS


def test_a_redirect_stays_a_post_and_never_leads_to_another_host():
    with webhook((301, "/moved"), (303, "/receipt"), (302, "http://localhost:9/")) as hook:
        poster(hook.url)({"id": 1})
        with pytest.raises(NotDeliveredError, match="has moved"):
            poster(hook.url)({"id": 2})
    assert hook.posts[:2] == [("/secret", {"id": 1}), ("/moved", {"id": 1})]


def test_messages_wait_through_an_outage_and_a_kill_and_come_once(serve, site_file, request):
    port = free_port()
    path = site_file(with_webhook(f"http://127.0.0.1:{port}/"))
    site = serve(path)
    until(lambda: site.get("/api/v1/status").json()["faults"] == ["The webhook cannot be reached."])
    site.process.kill()
    serve(path)
    time.sleep(request.config.getoption("outage_s"))
    with webhook(port=port) as hook:
        until(lambda: hook.posts, 60)
        path.write_text(path.read_text().replace("capacity = 2", "capacity = 9"))
        until(lambda: len(hook.posts) > 1)
    assert [(post["id"], post["open"]) for _, post in hook.posts] == [(1, True), (1, False)]


def message(number, zone, *, is_open=True):
    fields = {"id": number, "zone": zone, "kind": "full", "sensor": None, "open": is_open}
    return Message.of("guard", fields)


def test_messages_that_are_always_refused_hold_up_no_other_zone(monkeypatch):
    def send(alert):
        if alert["zone"] != "hall":
            raise NotDeliveredError("No.")

    monkeypatch.setattr("headcount.service.delivery.FIRST_RETRY_S", 3600)
    done = []
    with closing(Courier(send, done.append)) as courier:
        for number in range(10):
            courier.add(message(number, f"room-{number}"))
        until(lambda: courier.fault)
        for each in (wanted := [message(10, "hall"), message(10, "hall", is_open=False)]):
            courier.add(each)
        until(lambda: len(done) == 2)
    assert done == wanted


def test_a_failure_never_lets_one_alerts_end_follow_the_next_ones_start():
    def send(_alert):
        queued.wait()
        if next(tries) < 2:
            raise NotDeliveredError("Down.")

    queued, tries, done = threading.Event(), itertools.count(), []
    wanted = [message(1, "hall"), message(1, "hall", is_open=False), message(2, "hall")]
    with closing(Courier(send, done.append)) as courier:
        for each in wanted:
            courier.add(each)
        queued.set()
        until(lambda: len(done) == 3)
    assert done == wanted


def test_a_mail_server_gets_the_test_and_the_alert_as_text(serve, site_file):
    class Mailbox(list):
        async def handle_DATA(self, _server, _session, envelope):  # noqa: N802
            import email.policy

            self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    (server := Controller(mails := Mailbox(), "127.0.0.1", free_port())).start()
    try:
        url = f"mailto://127.0.0.1:{server.port}?from=site@example.org&to=guard@example.org"
        path = site_file(f'{PHOTO_SITE}[notify.guard]\nurl = "{url}"\nkinds = ["over_capacity"]')
        site = serve(path, HEADCOUNT_ADMIN_TOKEN=ADMIN_TOKEN)
        until(lambda: mails)
        assert site.post("/api/v1/setup/test-message?receiver=guard", headers=ADMIN).is_success
    finally:
        server.stop()
    assert [mail["Subject"] for mail in mails] == [f"{NAME}: Over capacity", "Headcount: Test"]
    assert "3 people, with a capacity of 2" in mails[0].get_body(["plain"]).get_content()
    failed = site.post("/api/v1/setup/test-message?receiver=guard", headers=ADMIN)
    assert (failed.status_code, "example.org" in failed.text) == (422, False)


def test_receivers_are_chosen_by_zone_and_kind_and_repeats_held_back(site_file):
    text = '[zones.a]\n[zones.b]\n[notify.all]\nurl = "x"\nrepeat_after_s = 100\n'
    site = read_site(site_file(text + '[notify.nurse]\nurl = "x"\nzones = ["a"]\nkinds = ["fall"]'))
    router = Router()

    def told(number, zone, kind, now_s, closed_s=None):
        alert = Alert(number, zone, kind, "", "", 0, closed_s)
        return [message.receiver for message in router.messages(site, [alert], now_s)]

    assert (told(1, "a", "fall", 0), told(2, "b", "fall", 0)) == (["all", "nurse"], ["all"])
    assert told(1, "a", "fall", 9, closed_s=9) == []
    assert (told(3, "a", "surge", 10), told(3, "a", "surge", 20, 20)) == (["all"], ["all"])
    assert (told(4, "a", "surge", 30), told(4, "a", "surge", 40, 40)) == ([], [])
    assert (told(5, "a", "surge", 50), told(6, "a", "fall", 50)) == ([], ["all", "nurse"])
    assert [message.alert["id"] for message in router.messages(site, [], 111)] == [5]


def test_an_event_between_two_ticks_still_opens_its_alert(site):
    hall, calm = site("[zones.hall]\n" + DOOR), {"people": Count(1, 0, 2), "events": frozenset()}
    hall.hub.tell(Report(sensor="door", people=Count(1, 0, 2), events=frozenset({"fall"})))
    hall.run(1, door=calm)
    assert hall.alerts() == [("fall", True)]
    hall.run(25, door=calm)
    assert hall.alerts() == [("fall", False)]
    brief = Report(sensor="door", events=frozenset({"abnormal"}))
    assert Report(sensor="door", **calm).merged_with(brief).events == {"abnormal"}


def test_an_events_alert_closes_once_its_camera_no_longer_tracks(site):
    site("[zones.hall]\n" + DOOR).run(
        1, door={"people": Count(1, 0, 2), "events": frozenset({"fall"})}
    )
    hall = site("[zones.hall]\n" + DOOR.replace("lines = [[0, 0, 0, 9]]", ""))
    hall.run(25, door=1)
    assert hall.alerts() == [("fall", False)]
