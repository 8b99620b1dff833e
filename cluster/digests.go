package cluster

import (
	"context"
	"errors"
	"sync"
	"time"
)

// offerTime is how long a digest entry and the request for its result wait for each other.
const offerTime = 20 * time.Second

// digest is a hash of a replica's content at a log index.
type digest struct {
	Index uint64
	Sum   uint64
}

type digestOffer struct {
	index   uint64
	compute func(context.Context) (uint64, error)
}

func (o digestOffer) decline() {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	_, _ = o.compute(ctx)
}

// digests holds the state as of each digest entry until someone asks for its
// hash, so that replaying the log hashes nothing. Entries go by their serial.
type digests struct {
	mu     sync.Mutex
	offers map[uint64]chan digestOffer
}

func (ds *digests) slot(serial uint64) chan digestOffer {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	if ds.offers == nil {
		ds.offers = map[uint64]chan digestOffer{}
	}
	if ds.offers[serial] == nil {
		ds.offers[serial] = make(chan digestOffer, 1)
		time.AfterFunc(offerTime, func() { ds.decline(func(s uint64) bool { return s == serial }) })
	}
	return ds.offers[serial]
}

func (ds *digests) offer(serial uint64, o digestOffer) {
	slot := ds.slot(serial)
	ds.mu.Lock()
	defer ds.mu.Unlock()
	if ds.offers[serial] == slot && len(slot) == 0 {
		slot <- o
	} else {
		o.decline()
	}
}

func (ds *digests) decline(match func(serial uint64) bool) {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	for serial, slot := range ds.offers {
		if match(serial) {
			delete(ds.offers, serial)
			close(slot)
			for o := range slot {
				o.decline()
			}
		}
	}
}

func (ds *digests) take(ctx context.Context, serial uint64) (*digest, error) {
	select {
	case o, offered := <-ds.slot(serial):
		if !offered {
			return nil, errors.New("the replica has not reached the entry")
		}
		sum, err := o.compute(ctx)
		return &digest{o.index, sum}, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
