apiVersion: v2
name: braid
description: Redis Streams that never loses an acknowledged entry
type: application
version: 0.1.0
# The preStop sleep action is on by default from 1.30.
kubeVersion: ">=1.30.0-0"
