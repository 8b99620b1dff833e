// Package kubernetes tests what is in deploy/, without a container engine. It needs Linux and root.
//
// etcd, kube-apiserver, kube-controller-manager, helm and kubectl are real, and run in a network
// namespace of their own. A stand-in does the work of the scheduler, the kubelet, the volume
// provisioner and cluster DNS: it runs each pod's command, environment, volumes and probes as the
// pod's user, in a read-only root that holds only the binary, and in a new network namespace.
//
// Pods have addresses in 127.0.0.0/8, so that no mistake can leave the machine. The API server
// refuses those as endpoints, and is told 10.x.y.z for 127.x.y.z.
package kubernetes
