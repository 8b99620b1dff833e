package load

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"braid/jepsen/rig"
)

// Evict drops the files under dir from the page cache, so that they are next read from the disk.
func Evict(dir string) error {
	return rig.EachFile(dir, func(path string) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		return errors.Join(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close())
	})
}
