"""Carries the guides' commands through a failover."""

import time

import redis
from redis.exceptions import ClusterDownError


def retry(step, seconds=60):
    """Repeats a step until it has a definite answer. The step must be safe to repeat.

    If time runs out first, the outcome is unknown.
    """
    deadline = time.monotonic() + seconds
    while True:
        try:
            return step()
        except redis.RedisError as error:
            passing = isinstance(
                error, (redis.ConnectionError, redis.TimeoutError, redis.WatchError, ClusterDownError)
            ) or str(error).startswith(("outcome unknown", "not applied"))
            if not passing or isinstance(error, redis.AuthenticationError) or time.monotonic() > deadline:
                raise
        time.sleep(0.1)
