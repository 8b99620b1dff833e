package record

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestAnyFlipOrCutIsDamage(t *testing.T) {
	whole, err := Encode([]string{"a", "b"})
	if err != nil {
		t.Fatal(err)
	}
	if got, err := Decode[[]string](whole); err != nil || !slices.Equal(got, []string{"a", "b"}) {
		t.Fatalf("got %v, %v", got, err)
	}
	for bit := range 8 * len(whole) {
		flipped := slices.Clone(whole)
		flipped[bit/8] ^= 1 << (bit % 8)
		for _, data := range [][]byte{flipped, whole[:bit/8]} {
			if _, err := Decode[[]string](data); !errors.Is(err, ErrDamaged) {
				t.Fatalf("%q: %v", data, err)
			}
		}
	}
}

func TestANewerFormatIsNotDamage(t *testing.T) {
	body := []byte("braid format 2\n{}\n")
	_, err := Decode[int](append(checksumLine(body), body...))
	if err == nil || Lost(err) || !strings.Contains(err.Error(), "newer braid") {
		t.Errorf("got %v", err)
	}
}

func TestSaveSurvivesAPowerCut(t *testing.T) {
	disk := vfs.NewCrashableMem()
	if _, err := Load[int](disk, "dir/value"); !Lost(err) {
		t.Fatalf("a missing record gave %v", err)
	}
	if err := errors.Join(MakeDir(disk, "dir"), Save(disk, "dir/value", 1), Save(disk, "dir/value", 2)); err != nil {
		t.Fatal(err)
	}
	if got, err := Load[int](disk.CrashClone(vfs.CrashCloneCfg{}), "dir/value"); got != 2 || err != nil {
		t.Errorf("got %d, %v", got, err)
	}
}

func TestMakeDirSurvivesAPowerCut(t *testing.T) {
	for _, dir := range []string{"/data", "/data/", "/data/of/braid"} {
		disk := vfs.NewCrashableMem()
		if err := MakeDir(disk, dir); err != nil {
			t.Fatal(err)
		}
		if _, err := disk.CrashClone(vfs.CrashCloneCfg{}).Stat(dir); err != nil {
			t.Errorf("%s: %v", dir, err)
		}
	}
}
