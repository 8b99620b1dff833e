"""The Python code of docs/event-store.md: 30 buyers race for 20 units."""

import json
import secrets
from concurrent.futures import ThreadPoolExecutor

import redis

from connect import connect
from retry import retry


def load(db, key):
    """Returns a stream's events and its version, which is the last one's ID."""
    entries = retry(lambda: db.xrange(key))
    events = [json.loads(fields["event"]) for _, fields in entries]
    return events, entries[-1][0] if entries else "0-0"


def append(db, key, version, *events):
    """Adds all the events if the stream is still at version, and returns whether it did."""
    commit = secrets.token_hex()
    command = ["XAPPEND", key, version]
    for event in events:
        command += ["ENTRY", 2, "event", json.dumps(event), "commit", commit]
    try:
        retry(lambda: db.execute_command(*command))
        return True
    except redis.ResponseError as error:
        if not str(error).startswith("CONFLICT"):
            raise
    # The winner may be an earlier attempt of ours, whose reply was lost.
    following = retry(lambda: db.xrange(key, "(" + version, count=1))
    return any(fields.get("commit") == commit for _, fields in following)


def reserve(db, key):
    """Takes one unit, and returns False if none is left."""
    while True:
        history, version = load(db, key)
        left = sum(event["units"] for event in history)
        if left == 0:
            return False
        events = [{"type": "reserved", "units": -1}]
        if left == 1:
            events.append({"type": "sold-out", "units": 0})
        if append(db, key, version, *events):
            return True


def main():
    db, key = connect(), "stock:" + secrets.token_hex(4)
    append(db, key, "0-0", {"type": "received", "units": 20})
    with ThreadPoolExecutor(4) as buyers:
        reserved = sum(buyers.map(lambda _: reserve(db, key), range(30)))
    print(f"{key}: {reserved} of 30 buyers got a unit")


if __name__ == "__main__":
    main()
