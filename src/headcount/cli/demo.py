"""`headcount demo` trains and counts in a simulated room, and says what to do next."""

from headcount.cli.output import JsonOption, print_json
from headcount.core.records import json_fields, range_text

ROW = "{:>8}  {:>5}  {:>8}  {:<9}  {}"
NEXT_STEPS = """
To do the same in your own room, record two minutes for each number of people,
and list the captures in labels.csv:

    file,count
    empty.dat,0
    one.dat,1
    two.dat,2

Then:

    headcount train wifi labels.csv --out room.model
    headcount count today.dat --model room.model

docs/first-room.md has the details. To see a whole site, with a door, rooms and weeks of history:

    headcount serve --demo"""


def demo(as_json: JsonOption = False) -> None:
    """Simulate a room, train on it, and count people coming and going."""
    from headcount.core.scores import evaluation
    from headcount.jobs import demo as job

    if as_json:
        for outcome in job.demo():
            print_json(json_fields(outcome.reading) | {"source": "demo", "truth": outcome.truth})
        return
    print(f"Training in a simulated room with 0 to {job.MOST_PEOPLE} people walking...", flush=True)
    outcomes = list(job.demo())
    print("Now other simulated people come and go.\n")
    print(ROW.format("time (s)", "truth", "estimate", "90% range", "").rstrip())
    for outcome in outcomes:
        reading = outcome.reading
        numbers = f"{reading.time_s:.0f}", outcome.truth, reading.count, range_text(reading)
        print(ROW.format(*numbers, "#" * (reading.count or 0)).rstrip())
    result = evaluation(outcomes, method="wifi", split=None)
    print(
        f"\nSimulated, not a real room: {result.exact:.0%} of counts were exactly right, "
        f"and {result.coverage:.0%} of ranges held the truth."
    )
    print(NEXT_STEPS)
