package resp

import (
	"encoding/json"

	"braid/cluster"
	"braid/engine/reply"
)

func (c *conn) status(w *reply.Writer, _ [][]byte) error {
	return writeJSON(w, c.server.node.Status(c.ctx))
}

func (c *conn) verify(w *reply.Writer, _ [][]byte) error {
	return writeJSON(w, c.server.node.Verify(c.ctx))
}

func (c *conn) remove(w *reply.Writer, args [][]byte) error {
	var names []string
	for _, name := range args[2:] {
		names = append(names, string(name))
	}
	progress, err := c.server.node.Remove(c.ctx, names)
	if err != nil {
		return replyError("TRYAGAIN " + err.Error())
	}
	return writeJSON(w, progress)
}

func writeJSON[Report cluster.Status | cluster.Verification | cluster.Removal](w *reply.Writer, report Report) error {
	encoded, err := json.Marshal(report)
	if err == nil {
		w.Bulk(encoded)
	}
	return err
}

func (c *conn) snapshot(w *reply.Writer, _ [][]byte) error {
	if err := c.server.node.Snapshot(); err != nil {
		return replyError("ERR snapshot failed: " + err.Error())
	}
	w.OK()
	return nil
}
