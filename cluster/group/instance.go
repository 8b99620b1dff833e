package group

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"reflect"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// instance is one life of the library's Raft, and its transport.
type instance struct {
	group   *Group
	raft    *raft.Raft
	inbox   chan raft.RPC
	ctx     context.Context
	cancel  context.CancelFunc
	done    chan struct{} // ctx.Done, of the type that a future takes
	stopped chan struct{}
}

func (g *Group) startInstance() (err error) {
	in := &instance{group: g, inbox: make(chan raft.RPC, 1), done: make(chan struct{}), stopped: make(chan struct{})}
	in.ctx, in.cancel = context.WithCancel(g.ctx)
	in.raft, err = raft.NewRaft(&raft.Config{
		ProtocolVersion:          raft.ProtocolVersionMax,
		LocalID:                  g.config.Self.serverID(),
		HeartbeatTimeout:         g.tuning.electionTimeout(),
		ElectionTimeout:          g.tuning.electionTimeout(),
		LeaderLeaseTimeout:       g.tuning.electionTimeout(),
		CommitTimeout:            commitDelay,
		MaxAppendEntries:         maxAppendEntries,
		SnapshotInterval:         24 * time.Hour,
		SnapshotThreshold:        math.MaxUint64,
		NoSnapshotRestoreOnStart: true,
		NoLegacyTelemetry:        true,
		Logger:                   raftLogger{hclog.NewNullLogger(), g.logger},
	}, raftMachine{g}, raftLog{g}, &raftVotes{Group: g}, raftSnapshots{g}, in)
	if err != nil {
		in.cancel()
		return err
	}
	g.instance.Store(in)
	// A filter runs on Raft's own goroutine, so a tenure begins before its first message.
	in.raft.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		if _, ok := o.Data.(raft.RaftState); ok {
			in.followRole()
		}
		return false
	}))
	in.followRole()
	context.AfterFunc(in.ctx, func() {
		close(in.done)
		_ = in.raft.Shutdown().Error() // always nil
		close(in.stopped)
	})
	return nil
}

func (in *instance) stop() {
	in.cancel()
	<-in.stopped
}

// followRole begins or ends a tenure.
func (in *instance) followRole() {
	g := in.group
	g.update(func() {
		leads := in.raft.State() == raft.Leader && in.ctx.Err() == nil
		switch t := g.tenure.Load(); {
		case leads && t == nil:
			g.tenure.Store(in.newTenure())
		case !leads && t != nil:
			t.cancel()
			g.tenure.Store(nil)
		}
	})
}

// ask has Raft's loop handle a message.
func (in *instance) ask(command raft.WithRPCHeader) (raft.RPCResponse, error) {
	answer := make(chan raft.RPCResponse, 1)
	select {
	case in.inbox <- raft.RPC{Command: command, RespChan: answer}:
	case <-in.done:
		return raft.RPCResponse{}, ErrStopped
	}
	select {
	case response := <-answer:
		return response, response.Error
	case <-in.done:
		return raft.RPCResponse{}, ErrStopped
	}
}

// offer is ask for a message that may be dropped, and whose answer is of no interest.
func (in *instance) offer(command raft.WithRPCHeader) {
	select {
	case in.inbox <- raft.RPC{Command: command, RespChan: make(chan raft.RPCResponse, 1)}:
	default:
	}
}

// shutdownFields maps the type of a future to the path of its ShutdownCh field.
var shutdownFields sync.Map

// await returns the outcome of a request for a log entry.
//
// Raft never answers a future that was waiting to be applied at shutdown. Its
// futures have an exported field to end that wait, though not an exported type.
// Setting it spares each proposal a goroutine that could leak.
func (in *instance) await(future raft.Future) error {
	value := reflect.ValueOf(future)
	if value.Kind() != reflect.Pointer { // refused at the door
		return in.group.notLeading()
	}
	path, known := shutdownFields.Load(value.Type())
	if !known {
		field, _ := value.Type().Elem().FieldByName("ShutdownCh")
		path = field.Index
		shutdownFields.Store(value.Type(), path)
	}
	value.Elem().FieldByIndex(path.([]int)).Set(reflect.ValueOf(in.done))
	switch err := future.Error(); {
	case err == nil:
		return nil
	case errors.Is(err, raft.ErrNotLeader):
		return ErrNotLeader
	default:
		// The cause is not wrapped: it may be ErrStopped, after the entry was sent early.
		return fmt.Errorf("%w: %s", ErrOutcomeUnknown, err.Error())
	}
}

// raftLogger passes Raft's messages on at debug level. Its errors are routine,
// such as a peer that is down; what needs an operator is reported by the group.
type raftLogger struct {
	hclog.Logger
	to *slog.Logger
}

func (l raftLogger) Info(message string, args ...any)  { l.to.Debug("raft: "+message, args...) }
func (l raftLogger) Warn(message string, args ...any)  { l.Info(message, args...) }
func (l raftLogger) Error(message string, args ...any) { l.Info(message, args...) }
