package durable

import (
	"errors"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

func TestSyncTreePassesOverDamageButNoOtherError(t *testing.T) {
	for failure, want := range map[syscall.Errno]error{syscall.EIO: nil, syscall.ENOENT: nil, syscall.EMFILE: syscall.EMFILE} {
		memory := vfs.NewCrashableMem()
		if err := errors.Join(memory.MkdirAll("/a/bad", 0o700), memory.MkdirAll("/a/good/deep", 0o700)); err != nil {
			t.Fatal(err)
		}
		disk := errorfs.Wrap(memory, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpList && op.Path == "/a/bad" {
				return failure
			}
			return nil
		}))
		if err := SyncTree(disk, "/"); !errors.Is(err, want) {
			t.Errorf("%v: got %v", failure, err)
		}
		if _, err := memory.CrashClone(vfs.CrashCloneCfg{}).Stat("/a/good/deep"); want == nil && err != nil {
			t.Errorf("%v: after a power cut: %v", failure, err)
		}
	}
}
