package faults

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
)

type inode uint64

func inodeOf(info fs.FileInfo) inode { return inode(info.Sys().(*syscall.Stat_t).Ino) }

// name is a directory entry. It holds the directory by inode, since that may itself be renamed.
type name struct {
	Dir  inode
	Base string
}

// move is one unsynced change of names. A creation has no From, and a removal no To.
type move struct {
	Serial   int
	From, To name
	Moved    inode // zero for a creation
	Replaces bool  // To was in use, and its file is in the trash
}

// unsynced is everything that a power cut would undo. Each note is written
// before its change and checked when it is undone, so a kill may come at any point.
type unsynced struct {
	dir string

	mu     sync.Mutex
	serial int
	moves  []move
	files  map[inode]*pages
}

func (u *unsynced) notePath(m move) string {
	return filepath.Join(u.dir, "moves", strconv.Itoa(m.Serial))
}

// trashPath is where a removed or replaced file waits until it is durably gone.
func (u *unsynced) trashPath(m move) string {
	return filepath.Join(u.dir, "trash", strconv.Itoa(m.Serial))
}

func loadUnsynced(control string) (*unsynced, error) {
	u := &unsynced{dir: filepath.Join(control, "unsynced"), files: map[inode]*pages{}}
	for _, sub := range []string{"moves", "trash", "pages"} {
		if err := os.MkdirAll(filepath.Join(u.dir, sub), 0o700); err != nil {
			return nil, err
		}
		entries, err := os.ReadDir(filepath.Join(u.dir, sub))
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			number, err := strconv.Atoi(entry.Name())
			if err != nil {
				continue // a pin
			}
			if err := u.load(sub, number); err != nil {
				return nil, err
			}
		}
	}
	slices.SortFunc(u.moves, func(a, b move) int { return cmp.Compare(a.Serial, b.Serial) })
	return u, nil
}

func (u *unsynced) load(sub string, number int) error {
	if sub == "pages" {
		p := u.pagesOf(inode(number))
		notes, err := os.ReadFile(p.notes)
		if err != nil {
			return err
		}
		return os.Truncate(p.notes, int64(p.replay(notes)))
	}
	u.serial = max(u.serial, number)
	if sub == "trash" {
		return nil
	}
	m := move{Serial: number}
	note, err := os.ReadFile(u.notePath(m))
	if err != nil {
		return err
	}
	if len(note) == 0 {
		return os.Remove(u.notePath(m)) // killed before the move began
	}
	if err := json.Unmarshal(note, &m); err != nil {
		return fmt.Errorf("%s: %w", u.notePath(m), err)
	}
	u.moves = append(u.moves, m)
	return nil
}

func (u *unsynced) pagesOf(file inode) *pages {
	if u.files[file] == nil {
		notes := filepath.Join(u.dir, "pages", strconv.FormatUint(uint64(file), 10))
		u.files[file] = &pages{inode: file, notes: notes, changed: map[int64]changedPage{}}
	}
	return u.files[file]
}

func (u *unsynced) open(file inode) *pages {
	u.mu.Lock()
	defer u.mu.Unlock()
	p := u.pagesOf(file)
	p.users++
	return p
}

func (u *unsynced) close(p *pages) {
	u.mu.Lock()
	defer u.mu.Unlock()
	p.users--
	u.release(p)
}

// release forgets a closed file that is clean, or that only its pin leads to.
func (u *unsynced) release(p *pages) {
	if p.users > 0 {
		return
	}
	if info, err := os.Lstat(p.pin()); err == nil {
		if len(p.changed) > 0 && info.Sys().(*syscall.Stat_t).Nlink > 1 {
			return
		}
		must(p.forget())
	}
	delete(u.files, p.inode)
}

func nameOf(path string) (name, error) {
	path = filepath.Clean(path)
	dir, err := os.Stat(filepath.Dir(path))
	if err != nil {
		return name{}, err
	}
	return name{Dir: inodeOf(dir), Base: filepath.Base(path)}, nil
}

// add makes a new name, by calling create.
func (u *unsynced) add(path string, create func() error) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	to, err := nameOf(path)
	if err != nil || exists(path) {
		return create() // which says what is wrong, if anything is
	}
	return u.perform(move{To: to}, func(string) error { return create() })
}

func (u *unsynced) remove(path string) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	m, err := moveFrom(path)
	if err != nil {
		return err
	}
	return u.perform(m, func(trash string) error { return os.Rename(path, trash) })
}

func (u *unsynced) rename(oldPath, newPath string) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	m, err := moveFrom(oldPath)
	if err != nil {
		return err
	}
	if m.To, err = nameOf(newPath); err != nil {
		return err
	}
	target, err := os.Lstat(newPath)
	m.Replaces = err == nil && !target.IsDir()
	return u.perform(m, func(trash string) error {
		if m.Replaces {
			must(os.Link(newPath, trash))
		}
		return os.Rename(oldPath, newPath)
	})
}

func moveFrom(path string) (move, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return move{}, err
	}
	from, err := nameOf(path)
	return move{From: from, Moved: inodeOf(info)}, err
}

func (u *unsynced) perform(m move, change func(trash string) error) error {
	u.serial++
	m.Serial = u.serial
	note, err := json.Marshal(m)
	must(errors.Join(err, os.WriteFile(u.notePath(m), note, 0o600)))
	if err := change(u.trashPath(m)); err != nil {
		u.discard(m)
		return err
	}
	u.moves = append(u.moves, m)
	return nil
}

func (u *unsynced) lastSerial() int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.serial
}

// settle makes a directory's moves durable, up to a serial number. A rename is
// atomic, so syncing either of its directories settles it.
func (u *unsynced) settle(dir inode, serial int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for dirs := []inode{dir}; len(dirs) > 0; dirs = dirs[1:] {
		u.moves = slices.DeleteFunc(u.moves, func(m move) bool {
			if m.Serial > serial || (m.From.Dir != dirs[0] && m.To.Dir != dirs[0]) {
				return false
			}
			if m.To == (name{}) {
				dirs = append(dirs, m.Moved) // a directory's removal settles all that was done in it
			}
			u.discard(m)
			return true
		})
	}
}

func (u *unsynced) discard(m move) {
	must(os.Remove(u.notePath(m)))
	trashed, err := os.Lstat(u.trashPath(m))
	if err != nil {
		return
	}
	must(os.RemoveAll(u.trashPath(m)))
	if p := u.files[inodeOf(trashed)]; p != nil {
		u.release(p)
	}
}
