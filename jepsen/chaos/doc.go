// Package chaos breaks a cluster of real processes while clients use it, and checks what they saw.
// It runs on Linux. Only the faults of the network need root.
//
// [Cluster.Torment] is the random run behind `make chaos`. A test writes its own scenario:
//
//	c := chaos.ForTest(t, chaos.Options{Namespaces: true}) // running and healthy
//	c.StartWorkload()
//	leader, err := c.Leader(c.Keys()[0])
//	cut, err := c.Inject(chaos.Partition, leader)
//	err = c.AwaitWrites()       // the other two go on
//	err = c.Lift(cut)           // or c.Heal(), which lifts everything and waits for health
//	c.MustPass(t)               // heals, stops the workload, and checks I1 to I8
//
// [Faults] lists the named faults, whose details are random. [CutLinks], [DiskRule], [ClockOffset],
// [FreeSpace] and [DamageFile] make exact ones.
//
// A [Node] is a rig.Node whose methods know about namespaces, and which accounts for every exit:
// one that neither the scenario nor a disk fault explains is a violation. Clients of a scenario's
// own connect through Node.Dial, or through Dial and Do of Cluster.Client.
//
// Nothing stops a scenario from destroying a majority. Torment never does: only one node at a time
// may have lost durable data.
//
// One goroutine at a time may use a Cluster and its nodes.
package chaos
