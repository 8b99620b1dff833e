package rig

import (
	"testing"
)

// A World is one test's rig, with methods that end the test when they fail.
type World struct {
	*testing.T
	*Rig
}

// NewWorld makes t parallel, and gives it a rig.
func NewWorld(t *testing.T) World {
	t.Parallel()
	return World{t, ForTest(t)}
}

// Must ends the test if err is set.
func (w World) Must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// Connect returns a connection that closes with the test.
func (w World) Connect(addr string) *Conn {
	w.Helper()
	conn, err := Dial(addr)
	w.Must(err)
	w.Cleanup(func() { _ = conn.Close() })
	return conn
}
