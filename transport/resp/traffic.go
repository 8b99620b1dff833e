package resp

import "braid/cluster"

// Traffic counts the reads and writes since the start.
func (s *Server) Traffic() cluster.Traffic {
	return cluster.Traffic{Writes: s.meters.flow("write"), Reads: s.meters.flow("read")}
}

func (m *meters) flow(kind string) cluster.Flow {
	f, latency := cluster.Flow{Took: map[cluster.LatencyBucket]float64{}}, m.latencies[kind]
	for _, meter := range m.commands {
		if meter.latency == latency {
			f.Commands += float64(meter.count.Load())
		}
	}
	for i := range latency.counts {
		f.Took[cluster.LatencyBucket(i)] = float64(latency.counts[i].Load())
	}
	return f
}
