// The loop of ../doc.go. Arguments: ioredis|node-redis plain|cluster KEY HOST:PORT...
import { setTimeout as sleep } from "node:timers/promises";

const [library, mode, key, ...addrs] = process.argv.slice(2);

const libraries = {
  async ioredis() {
    const { Redis, Cluster } = await import("ioredis");
    const db = mode === "cluster" ? new Cluster(addrs) : new Redis(addrs[0]);
    db.on("error", reportError);
    return {
      stopped: () => db.exists(`${key}:stop`),
      add: (value) => db.xadd(key, "*", "n", value),
      read: async () => (await db.xreadgroup("GROUP", "workers", "reader", "BLOCK", 1000, "STREAMS", key, ">"))?.[0][1].map(([id]) => id),
      claim: async () => (await db.xautoclaim(key, "workers", "rescuer", 0, "0"))[1].map(([id]) => id),
      ack: (ids) => db.xack(key, "workers", ...ids),
    };
  },

  async "node-redis"() {
    const { createClient, createCluster } = await import("redis");
    const rootNodes = addrs.map((addr) => ({ url: `redis://${addr}` }));
    const db = mode === "cluster" ? createCluster({ rootNodes }) : createClient(rootNodes[0]);
    await db.on("error", reportError).connect();
    return {
      stopped: () => db.exists(`${key}:stop`),
      add: (value) => db.xAdd(key, "*", { n: String(value) }),
      read: async () => (await db.xReadGroup("workers", "reader", { key, id: ">" }, { BLOCK: 1000 }))?.[0].messages.map(({ id }) => id),
      claim: async () => (await db.xAutoClaim(key, "workers", "rescuer", 0, "0")).messages.map(({ id }) => id),
      ack: (ids) => db.xAck(key, "workers", ids),
    };
  },
};

function reportError(error) {
  console.log("error", String(error));
}

function report(verb, ids) {
  for (const id of ids) console.log(verb, id);
}

const db = await libraries[library]();
let sent = 0;

async function ack(ids) {
  if (ids.length === 0) return;
  await db.ack(ids);
  report("acked", ids);
}

async function oneRound() {
  const last = await db.stopped();
  for (const value of [sent++, sent++]) console.log("added", await db.add(value), value);
  const read = (await db.read()) ?? [];
  report("read", read);
  await ack(read.slice(1));
  const claimed = await db.claim();
  report("claimed", claimed);
  await ack(claimed);
  return last;
}

for (;;) {
  try {
    if (await oneRound()) process.exit(0);
  } catch (error) {
    reportError(error);
    await sleep(50);
  }
}
