package slots

import "testing"

// The slots are what CLUSTER KEYSLOT answers on Redis.
func TestOf(t *testing.T) {
	for key, want := range map[string]Slot{"": 0, "123456789": 12739, "foo": 12182, "{foo}:dead": 12182, "a{foo}{bar}": 12182} {
		if got := Of([]byte(key)); got != want {
			t.Errorf("%q is in slot %d, want %d", key, got, want)
		}
	}
	for key, tag := range map[string]string{"x{{a}}": "{a", "}{a}": "a"} {
		if Of([]byte(key)) != Of([]byte(tag)) {
			t.Errorf("%q does not hash as %q", key, tag)
		}
	}
	for _, key := range []string{"{}{a}", "{a"} {
		if Of([]byte(key)) == Of([]byte("a")) {
			t.Errorf("%q has no tag, yet hashes as one", key)
		}
	}
}

func TestOfIsTheCRCAtEveryLength(t *testing.T) {
	var key []byte
	for crc := uint16(0); len(key) < 40; {
		key = append(key, byte(0x80+3*len(key)))
		crc ^= uint16(key[len(key)-1]) << 8
		for range 8 {
			crc = crc<<1 ^ (crc>>15)*0x1021
		}
		if got := Of(key); got != Slot(crc%Count) {
			t.Errorf("%q is in slot %d, want %d", key, got, crc%Count)
		}
	}
}

func TestDivideLeavesNoHole(t *testing.T) {
	for _, n := range []int{1, 2, 3, 7, 64, Count} {
		next := 0
		for _, r := range Divide(n) {
			if int(r.First) != next || r.Len() < Count/n || r.Len() > Count/n+1 {
				t.Fatalf("%d parts: %s follows slot %d", n, r, next-1)
			}
			next += r.Len()
		}
		if next != Count {
			t.Errorf("%d parts cover %d slots", n, next)
		}
	}
}
