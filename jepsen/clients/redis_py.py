"""The loop of doc.go with redis-py. Arguments: plain|cluster KEY HOST:PORT..."""

import itertools
import sys
import time

import redis

mode, key, *addrs = sys.argv[1:]
nodes = [redis.cluster.ClusterNode(host, int(port)) for host, port in (addr.split(":") for addr in addrs)]
db = redis.RedisCluster(startup_nodes=nodes) if mode == "cluster" else redis.Redis(nodes[0].host, nodes[0].port)
values = itertools.count()


def report(verb, ids):
    for entry_id in ids:
        print(verb, entry_id.decode(), flush=True)


def ack(ids):
    if ids:
        db.xack(key, "workers", *ids)
        report("acked", ids)


def one_round():
    last = db.exists(key + ":stop")
    for value in itertools.islice(values, 2):
        print("added", db.xadd(key, {"n": value}).decode(), value, flush=True)
    streams = db.xreadgroup("workers", "reader", {key: ">"}, block=1000)
    ids = [entry_id for _, entries in streams for entry_id, _ in entries]
    report("read", ids)
    ack(ids[1:])
    ids = [entry_id for entry_id, _ in db.xautoclaim(key, "workers", "rescuer", 0)[1]]
    report("claimed", ids)
    ack(ids)
    return last


while True:
    try:
        if one_round():
            break
    except (redis.RedisError, redis.exceptions.RedisClusterException) as error:
        print("error", type(error).__name__, error, flush=True)
        time.sleep(0.05)
