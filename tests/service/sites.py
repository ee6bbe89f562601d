import json

TOKEN = "a-long-enough-test-token"
NAME = '<b>Hall</b> "A"/+#\'; é'
PHOTO_SITE = f"""
[alerts]
open_after_s = 0.5
close_after_s = 0.5

[zones.{json.dumps(NAME)}]
capacity = 2
area_m2 = 6

[sensors.eye]
zone = {json.dumps(NAME)}
source = "trio.png"
method = "faces"
every_s = 0.5
view = true
"""


def count(client):
    return client.get("/api/v1/zones").json()[0]["count"]
