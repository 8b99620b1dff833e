package faults

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// disk is the real filesystem, with the hooks called before each operation.
type disk struct {
	vfs.FS
	hooks *Hooks
}

func (d *disk) Unwrap() vfs.FS { return d.FS }

func (d *disk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if err := d.hooks.before("create", name); err != nil {
		return nil, err
	}
	if err := d.hooks.unsynced.remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return d.create(name, category)
}

func (d *disk) create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	var f vfs.File
	err := d.hooks.unsynced.add(name, func() (err error) {
		f, err = d.FS.OpenReadWrite(name, category)
		return err
	})
	return d.wrap(name, f, err)
}

func (d *disk) OpenReadWrite(name string, category vfs.DiskWriteCategory, opts ...vfs.OpenOption) (vfs.File, error) {
	if exists(name) {
		f, err := d.FS.OpenReadWrite(name, category, opts...)
		return d.wrap(name, f, err)
	}
	if err := d.hooks.before("create", name); err != nil {
		return nil, err
	}
	return d.create(name, category)
}

func (d *disk) Open(name string, opts ...vfs.OpenOption) (vfs.File, error) {
	f, err := d.FS.Open(name, opts...)
	return d.wrap(name, f, err)
}

func (d *disk) OpenDir(name string) (vfs.File, error) {
	f, err := d.FS.OpenDir(name)
	return d.wrap(name, f, err)
}

func (d *disk) wrap(name string, f vfs.File, err error) (vfs.File, error) {
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	if info.IsDir() {
		return &directory{File: f, hooks: d.hooks, path: name, inode: inodeOf(info)}, nil
	}
	return &file{File: f, hooks: d.hooks, path: name, pages: d.hooks.unsynced.open(inodeOf(info))}, nil
}

func (d *disk) ReuseForWrite(oldname, newname string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if err := d.Rename(oldname, newname); err != nil {
		return nil, err
	}
	return d.OpenReadWrite(newname, category)
}

func (d *disk) Link(oldname, newname string) error {
	if err := d.hooks.before("link", oldname, newname); err != nil {
		return err
	}
	return d.hooks.unsynced.add(newname, func() error { return d.FS.Link(oldname, newname) })
}

func (d *disk) Rename(oldname, newname string) error {
	if err := d.hooks.before("rename", oldname, newname); err != nil {
		return err
	}
	return d.hooks.unsynced.rename(oldname, newname)
}

func (d *disk) Remove(name string) error {
	if err := d.hooks.before("remove", name); err != nil {
		return err
	}
	if children, _ := os.ReadDir(name); len(children) > 0 {
		return &fs.PathError{Op: "remove", Path: name, Err: syscall.ENOTEMPTY}
	}
	return d.hooks.unsynced.remove(name)
}

// RemoveAll goes name by name, so that a crash can leave it half done.
func (d *disk) RemoveAll(name string) error {
	if !exists(name) {
		return nil
	}
	children, _ := os.ReadDir(name) // none, for a file
	for _, child := range children {
		if err := d.RemoveAll(filepath.Join(name, child.Name())); err != nil {
			return err
		}
	}
	if err := d.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (d *disk) MkdirAll(dir string, perm os.FileMode) error {
	dir = filepath.Clean(dir)
	if exists(dir) {
		return d.FS.MkdirAll(dir, perm)
	}
	if err := d.MkdirAll(filepath.Dir(dir), perm); err != nil {
		return err
	}
	if err := d.hooks.before("mkdir", dir); err != nil {
		return err
	}
	return d.hooks.unsynced.add(dir, func() error { return d.FS.MkdirAll(dir, perm) })
}

func (d *disk) GetDiskUsage(path string) (vfs.DiskUsage, error) {
	usage, err := d.FS.GetDiskUsage(path)
	if freeBytes, limited := d.hooks.space.free(); limited && err == nil {
		usage.AvailBytes = min(freeBytes, usage.AvailBytes)
		usage.UsedBytes = usage.TotalBytes - usage.AvailBytes
	}
	return usage, err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
