#!/bin/sh
# Prints the plain manifests. After a change to the chart: deploy/render.sh > deploy/kubernetes.yaml
set -eu
echo "# Rendered from deploy/chart by deploy/render.sh. Before applying it, set the image, and"
echo "# create a Secret named braid with the keys password and cluster-secret."
helm template braid "$(dirname "$0")/chart" --set image=braid:local --set existingSecret=braid
