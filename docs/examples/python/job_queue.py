"""The Python code of docs/job-queue.md.

It queues ten jobs, half of them for later, and works until Ctrl-C. One job fails once, and one always.
"""

import contextlib
import logging
import secrets

import redis

from connect import connect
from retry import retry


def create(db, key, wait_ms):
    """Is safe to run at every start."""
    try:
        retry(lambda: db.xgroup_create(key, "workers", "0", mkstream=True))
    except redis.ResponseError as error:
        if not str(error).startswith("BUSYGROUP"):
            raise
    retry(lambda: db.execute_command(
        "XPOLICY", "GROUP", key, "workers", "REDELIVER", wait_ms, "BACKOFF", 2, 8 * wait_ms,
        "MAXDELIVERIES", 5, "DEADLETTER", "{" + key + "}:dead", "CONSUMERTTL", 3_600_000))
    retry(lambda: db.execute_command("XPOLICY", "SET", key, "MAXAGE", 86_400_000))


def add(db, key, producer, job_id, payload):
    """Queues a job now. IDMP makes a repeat harmless."""
    retry(lambda: db.execute_command("XADD", key, "IDMP", producer, job_id, "*", "id", job_id, "payload", payload))


def add_later(db, key, delay_ms, job_id, payload):
    """Queues a job after a delay. A marker, set in the same transaction, makes a repeat harmless."""
    marker = "{" + key + "}:added:" + job_id

    def step():
        with db.pipeline() as tx:
            tx.watch(marker)
            if not tx.exists(marker):
                tx.multi()
                tx.set(marker, 1, ex=3600)
                tx.execute_command("XSCHEDULE", "ADD", key, "AFTER", delay_ms, "id", job_id, "payload", payload)
                tx.execute()

    retry(step)


def work(db, key, name, handle):
    """Handles jobs for ever. A job that fails is left pending, and Braid brings it back."""
    while True:
        for _, [(entry_id, job)] in retry(lambda: db.xreadgroup("workers", name, {key: ">"}, count=1, block=1000)):
            try:
                handle(job["id"], job["payload"])
            except Exception as error:
                logging.warning("job %s failed: %s", job.get("id"), error)
            else:
                retry(lambda: db.xack(key, "workers", entry_id))


def main():
    db, tried = connect(), set()
    create(db, "jobs", 200)
    for payload in ["flaky", "broken", "resize", "resize", "resize"]:
        add(db, "jobs", "shop", secrets.token_hex(8), payload)
        add_later(db, "jobs", 1000, secrets.token_hex(8), "remind")

    def handle(job_id, payload):
        again = job_id in tried
        tried.add(job_id)
        if payload == "broken" or payload == "flaky" and not again:
            raise ValueError(payload)
        print("done", job_id, payload, flush=True)

    work(db, "jobs", "worker-1", handle)


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main()
