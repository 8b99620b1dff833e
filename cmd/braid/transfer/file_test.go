package transfer

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"braid/engine/dump"
)

var sampleFrames = []string{"first", strings.Repeat("second", 1000), "third"}

// sampleFile also returns where each frame ends.
func sampleFile(t testing.TB) (file []byte, ends []int) {
	var out bytes.Buffer
	w, err := newFileWriter(&out, manifest{Settings: settings{"stream-node-max-entries": "7"}})
	for _, frame := range append(slices.Clone(sampleFrames), "") {
		if ends = append(ends, out.Len()); err == nil {
			err = w.write([]byte(frame))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return out.Bytes(), ends
}

// readAll returns the frames that were passed on, and nil only for a whole file.
func readAll(file []byte) (frames []string, err error) {
	r, err := newFileReader(iotest.HalfReader(bytes.NewReader(file)))
	if err != nil {
		return nil, err
	}
	for {
		frame, err := r.next()
		if errors.Is(err, io.EOF) {
			return frames, nil
		} else if err != nil {
			return frames, err
		}
		frames = append(frames, string(frame))
	}
}

func wantRefused(t *testing.T, file []byte, what string, at int) error {
	t.Helper()
	frames, err := readAll(file)
	if err == nil || !slices.Equal(frames, sampleFrames[:min(len(frames), len(sampleFrames))]) {
		t.Fatalf("%s at %d: error %v after the frames %.20q", what, at, err, frames)
	}
	return err
}

func TestEveryCutAndFlipIsRefused(t *testing.T) {
	file, ends := sampleFile(t)
	if frames, err := readAll(file); err != nil || !slices.Equal(frames, sampleFrames) {
		t.Fatalf("the whole file gave %.20q, %v", frames, err)
	}
	for at := range file {
		if err := wantRefused(t, file[:at], "a cut", at); !errors.Is(err, errCut) {
			t.Errorf("a cut at %d gave: %v", at, err)
		}
		for bit := range 8 {
			flipped := bytes.Clone(file)
			flipped[at] ^= 1 << bit
			_ = wantRefused(t, flipped, "a flip", at)
		}
	}
	_ = wantRefused(t, slices.Concat(file, file), "a second file", len(file))
	_ = wantRefused(t, slices.Concat(file[:ends[2]], file[ends[3]:]), "a dropped frame", ends[2])
	_ = wantRefused(t, slices.Concat(file[:ends[0]], file[ends[1]:ends[2]], file[ends[0]:ends[1]], file[ends[2]:]), "swapped frames", ends[0])
}

func TestOtherFilesAreNamedForWhatTheyAre(t *testing.T) {
	for file, want := range map[string]string{"REDIS0012": "not a Braid backup", magic + "\x02": "format 2"} {
		if _, err := readAll([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave: %v", file, err)
		}
	}
}

func FuzzFileReader(f *testing.F) {
	file, _ := sampleFile(f)
	f.Add(file)
	f.Add(dump.Piece{Key: dump.Key{Name: []byte("k"), Kind: dump.Stream}, Body: []byte("\x02\x01\x01\x01x")}.Append(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := readAll(data); err == nil && !bytes.Equal(data, file) {
			t.Fatal("another file was accepted")
		}
		// Behind a good checksum, the same bytes reach the decoder of pieces.
		var out bytes.Buffer
		w, err := newFileWriter(&out, manifest{})
		if err != nil || len(data) == 0 {
			return
		}
		if err := errors.Join(w.write(data), w.write(nil)); err != nil {
			t.Fatal(err)
		}
		if frames, err := readAll(out.Bytes()); err != nil || !slices.Equal(frames, []string{string(data)}) {
			t.Fatalf("read back %q, %v", frames, err)
		}
		_ = dump.EachPiece(data, func(p dump.Piece, _ []byte) error { return newFingerprint(p.Key, func(int) {}).addPiece(p) })
	})
}
