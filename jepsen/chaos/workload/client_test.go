package workload

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"braid/jepsen/chaos/history"
)

func TestClassify(t *testing.T) {
	for outcome, errs := range map[history.Outcome][]error{
		history.OK: {nil},
		history.Refused: {
			errors.New("MOVED 1 127.0.0.1:7000"), errors.New("ERR not applied: no leader"), redis.TxFailedErr,
			&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED},
		},
		history.Unknown: {
			errors.New("ERR outcome unknown: the leader changed"), io.EOF, context.DeadlineExceeded,
			&net.OpError{Op: "read", Err: os.ErrDeadlineExceeded}, &net.OpError{Op: "write", Err: syscall.EPIPE},
		},
		history.Unexpected: {errors.New("NOGROUP no such group"), errors.New("ERR internal"), errors.New("redis: can't parse reply")},
	} {
		for _, err := range errs {
			if got, _ := classify(err); got != outcome {
				t.Errorf("%v is %s, not %s", err, got, outcome)
			}
		}
	}
}

func TestDamagedPaddingIsNoticed(t *testing.T) {
	var op history.Op
	err := takeEntries(&op, []redis.XMessage{
		{ID: "1-1", Values: map[string]any{valueField: "a", paddingField: padding("a")}},
		{ID: "1-2", Values: map[string]any{valueField: "b", paddingField: padding("b") + "x"}},
	}, nil)
	if err != nil || op.Entries[0] != (history.Entry{ID: history.ID{Ms: 1, Seq: 1}, Value: "a"}) || op.Entries[1].Value == "b" {
		t.Errorf("%v, %v", op.Entries, err)
	}
}
