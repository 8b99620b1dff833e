# Three nodes on one machine. This survives the loss of a process, but not of the machine.
# The two secrets come from deploy/.env: see docs/operations.md.
name: braid

x-environment: &environment
  BRAID_BIND: 0.0.0.0
  BRAID_JOIN: braid-0,braid-1,braid-2
  BRAID_MEMORY: 512MiB
  BRAID_PASSWORD: ${BRAID_PASSWORD:?put a password in deploy/.env}
  BRAID_CLUSTER_SECRET: ${BRAID_CLUSTER_SECRET:?put a long random secret in deploy/.env}

x-node: &node
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  command: [serve]
  restart: unless-stopped
  stop_grace_period: 30s
  mem_limit: 768m
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  healthcheck:
    test: [CMD, braid, status]
    interval: 5s
    start_period: 30s

services:
  braid-0:
    <<: *node
    environment: {<<: *environment, BRAID_NAME: braid-0, BRAID_ADVERTISE: braid-0}
    volumes: ["data-0:/data"]
    ports: ["127.0.0.1:6379:6379", "127.0.0.1:8379:8379"]
  braid-1:
    <<: *node
    environment: {<<: *environment, BRAID_NAME: braid-1, BRAID_ADVERTISE: braid-1}
    volumes: ["data-1:/data"]
    ports: ["127.0.0.1:6380:6379"]
  braid-2:
    <<: *node
    environment: {<<: *environment, BRAID_NAME: braid-2, BRAID_ADVERTISE: braid-2}
    volumes: ["data-2:/data"]
    ports: ["127.0.0.1:6381:6379"]

volumes:
  data-0:
  data-1:
  data-2:
