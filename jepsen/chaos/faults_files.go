package chaos

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// Faults that take durable data from a node. Each kills it first.
var (
	FlippedBit       = DamageFile(Flip, "")
	MisdirectedWrite = DamageFile(Misdirect, "")
	TruncatedFile    = DamageFile(Truncate, "")
	MissingFile      = DamageFile(Remove, "")
	WipedDisk        = Fault{"wiped-disk", needsHooks | destroysData, func(i *Injection) error {
		i.holdDown()
		return i.node.Wipe()
	}}
)

// Harm is a way to damage a file.
type Harm string

// Each aims at the part of a file that is written, not at the zeros after it.
const (
	Flip      Harm = "flipped-bit"
	Misdirect Harm = "misdirected-write" // one block lands on another
	Truncate  Harm = "truncated-file"
	Remove    Harm = "missing-file"
)

// DamageFile harms one file whose path within the data directory matches a regular expression.
// Each kind of file is as likely as another. If none matches, the injection has not Struck.
func DamageFile(harm Harm, pattern string) Fault {
	matcher := regexp.MustCompile(pattern)
	return Fault{string(harm), needsHooks | destroysData, func(i *Injection) error {
		i.holdDown()
		n := i.node
		if err := n.writeBack(); err != nil {
			return err
		}
		kinds := filesByKind(n.Dir, matcher, harm == Remove)
		i.struck = func() bool { return len(kinds) > 0 }
		if len(kinds) == 0 {
			return nil
		}
		name := pick(i.random, kinds[pick(i.random, slices.Sorted(maps.Keys(kinds))...)]...)
		n.damaged = true
		where, err := harm.apply(filepath.Join(n.Dir, name), i.random)
		i.Detail = name + where
		return err
	}}
}

var numbers = regexp.MustCompile(`[0-9][0-9a-f]*`)

// filesByKind groups the files in use by their paths, numbers aside.
func filesByKind(dir string, matcher *regexp.Regexp, emptyToo bool) map[string][]string {
	kinds := map[string][]string{}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "damaged" {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && (emptyToo || info.Size() > 0) && matcher.MatchString(name) {
			kind := numbers.ReplaceAllString(name, "N")
			kinds[kind] = append(kinds[kind], name)
		}
		return nil
	})
	return kinds
}

func (h Harm) apply(path string, random *rand.Rand) (where string, err error) {
	if h == Remove {
		return "", os.Remove(path)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	writtenBytes := max(1, len(bytes.TrimRight(content, "\x00")))
	offset := random.IntN(writtenBytes)
	switch h {
	case Flip:
		content[offset] ^= 1 << random.IntN(8)
	case Truncate:
		content = content[:offset]
	case Misdirect:
		blockBytes := min(4096, max(1, writtenBytes/2))
		blocks := writtenBytes / blockBytes
		target := random.IntN(blocks)
		source := (target + 1 + random.IntN(max(1, blocks-1))) % blocks
		offset = target * blockBytes
		copy(content[offset:], content[source*blockBytes:][:blockBytes])
	}
	// In place, so that the file's other hard links are harmed too.
	return fmt.Sprintf(" at byte %d of %d", offset, writtenBytes), os.WriteFile(path, content, 0o600)
}
