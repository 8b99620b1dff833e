// Package network gives each test host an address, and breaks the links between hosts.
//
// A Network is of one of two kinds. Loopback needs no privilege and has no
// faults: its hosts are addresses in 127.0.0.0/8. Private needs root: each host
// is a network namespace with one TUN device, and this process is the switch
// that carries, drops or delays each packet, so real TCP meets the fault.
//
// The namespaces have no names and no way out. They are held by file
// descriptors and vanish with the process, however it ends. Their addresses are
// in 127.0.0.0/8 too, so that even a dial from the wrong side stays on this machine.
package network
