package faults

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
)

// Loss is what a power cut took.
type Loss struct {
	Bytes int64
	Names int // creations, renames and removals
}

// RunPowerCut undoes what a stopped node left unsynced, and prints the Loss as
// JSON. how is "drop", which loses it all, or "tear:SEED", which loses a part.
func RunPowerCut(control, how string, out io.Writer) error {
	var tear *rand.Rand
	if how != "drop" {
		var seed uint64
		if _, err := fmt.Sscanf(how, "tear:%d", &seed); err != nil {
			return fmt.Errorf("%s is %q, not drop or tear:SEED", PowerCutVariable, how)
		}
		tear = rand.New(rand.NewPCG(seed, 0))
	}
	plan, _, err := readPlan(control)
	if err != nil {
		return err
	}
	u, err := loadUnsynced(control)
	if err != nil {
		return err
	}
	loss, err := u.cutPower(plan.DataDir, tear)
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(loss)
}

func (u *unsynced) cutPower(dataDir string, tear *rand.Rand) (Loss, error) {
	var loss Loss
	for _, file := range slices.Sorted(maps.Keys(u.files)) {
		lostBytes, err := u.files[file].cutPower(tear)
		if err != nil {
			return loss, err
		}
		loss.Bytes += lostBytes
	}
	undone := u.moves
	if tear != nil {
		undone = undone[tear.IntN(len(undone)+1):] // filesystems journal names in order
	}
	for _, m := range slices.Backward(undone) {
		if err := u.undo(m, dataDir); err != nil {
			return loss, err
		}
	}
	loss.Names = len(undone)
	return loss, os.RemoveAll(u.dir)
}

// undo takes back a move, unless it never happened or a durable one has overtaken it.
func (u *unsynced) undo(m move, dataDir string) error {
	dirs := map[inode]string{}
	for _, root := range []string{dataDir, filepath.Join(u.dir, "trash")} {
		walk(root, func(path string, info fs.FileInfo) {
			if info.IsDir() {
				dirs[inodeOf(info)] = path
			}
		})
	}
	locate := func(n name) (string, bool) {
		dir, found := dirs[n.Dir]
		return filepath.Join(dir, n.Base), found
	}

	now := u.trashPath(m)
	if m.To != (name{}) {
		var found bool
		if now, found = locate(m.To); !found {
			return nil
		}
	}
	if m.From == (name{}) {
		return os.RemoveAll(now)
	}
	before, found := locate(m.From)
	if info, _ := os.Lstat(now); info == nil || inodeOf(info) != m.Moved || !found || exists(before) {
		return nil
	}
	if err := os.Rename(now, before); err != nil || !m.Replaces {
		return err
	}
	return os.Rename(u.trashPath(m), now)
}
