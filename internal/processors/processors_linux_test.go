package processors

import (
	"testing"
	"time"
)

func TestAMeterSeesWork(t *testing.T) {
	var m Meter
	if busy := m.Busy(); busy != 0 {
		t.Errorf("the first reading is %v", busy)
	}
	for deadline := time.Now().Add(time.Minute); m.Busy() == 0; {
		if time.Now().After(deadline) {
			t.Fatal("a minute of spinning went unseen")
		}
	}
}
