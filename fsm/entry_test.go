package fsm

import (
	"bytes"
	"strings"
	"testing"
)

func encode(commands ...string) (encoded []byte) {
	for _, command := range commands {
		encoded = AppendCommand(encoded, bytes.Fields([]byte(command)))
	}
	return encoded
}

// The bytes are pinned, since stored logs must stay readable.
func TestEntryFormat(t *testing.T) {
	entry := Entry{Header: Header{Term: 2, Serial: 3, NowMs: 4, Digest: true}, Runs: []Run{{Standing: true, Lane: []byte(":g"), Token: 5, Commands: encode("GET k")}}}
	const seven = "\x00\x00\x00\x00\x00\x00\x00"
	want := "\x01\x01" + "\x02" + seven + "\x03" + seven + "\x04" + seven + "\x01" + "\x05" + seven +
		"\x07\x00\x00\x00" + "\x02\x00\x00\x00" + "\x02\x03GET\x01k" + ":g"
	if got := string(entry.Encode()); got != want {
		t.Errorf("got %q", got)
	}
}

func TestANewerEntryIsNamed(t *testing.T) {
	data := new(Entry).Encode()
	data[0]++
	if err := new(Entry).Decode(data); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}

func FuzzEntry(f *testing.F) {
	f.Add((&Entry{Runs: []Run{{Commands: encode("SET k v", "GET k")}, {Standing: true, Commands: encode("XREAD")}}}).Encode())
	f.Add((&Entry{Split: &Split{Child: 4, At: 100, Founders: []Founder{{"a", 1}}}}).Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		var entry Entry
		if entry.Decode(data) != nil {
			return
		}
		if again := entry.Encode(); !bytes.Equal(again, data) {
			t.Fatalf("%q came back as %q", data, again)
		}
		for _, run := range entry.Runs {
			list, _ := ParseCommands(run.Commands)
			count := 0
			for args := range new(Decoder).All(run.Commands) {
				if count++; len(args) == 0 {
					t.Fatal("a command has no name")
				}
			}
			if count != list.Len() {
				t.Fatalf("%d commands were checked, and %d decoded", list.Len(), count)
			}
		}
	})
}

func TestSliceAndDropFirst(t *testing.T) {
	list, err := ParseCommands(encode("a 1", "b", "c 2 3"))
	if err != nil {
		t.Fatal(err)
	}
	if middle := list.Slice(1, 2); !bytes.Equal(middle.Bytes(), encode("b")) || middle.Len() != 1 {
		t.Errorf("the middle is %q", middle.Bytes())
	}
	if list.DropFirst(2); !bytes.Equal(list.Bytes(), encode("c 2 3")) || list.Len() != 1 {
		t.Errorf("the rest is %q", list.Bytes())
	}
}
