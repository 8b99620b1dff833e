"""Connects to the address on the command line."""

import argparse

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry


def connect():
    parser = argparse.ArgumentParser()
    parser.add_argument("--addr", default="127.0.0.1:6379", help="any node's proxy port")
    host, port = parser.parse_args().addr.rsplit(":", 1)
    # By default redis-py pauses for seconds before it resends.
    return redis.Redis(host, int(port), decode_responses=True, socket_timeout=5, retry=Retry(NoBackoff(), 1))
