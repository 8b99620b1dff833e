package stream

import (
	"iter"
	"sort"
)

// Nobody is the consumer of a row that has been released.
const Nobody = 0

// Row is a pending entry.
type Row struct {
	ID         ID
	Deliveries int64
}

// Run is pending rows that were given to one consumer at one moment, in the
// order of their IDs. No other row lies between its first and its bound, which
// is its key. The bound stays when rows are acknowledged, so that the indexes
// by consumer and by age change only when a whole run comes or goes.
type Run struct {
	bound ID
	// value is the rows, then the trailer: dropping the first row moves nothing.
	value []byte
}

const (
	maxRunRows = 128
	rowBytes   = idBytes + wordBytes
)

// The words of a run's trailer.
const (
	consumerWord = iota
	timeWord     // 0 if released, else the time plus 1: released rows are the oldest
	turnWord     // orders runs of one time
	trailerBytes = iota * wordBytes
)

func newRun(rows []Row, consumer uint64, deliveredMs int64, turn uint64) Run {
	value := make([]byte, 0, len(rows)*rowBytes+trailerBytes)
	for _, row := range rows {
		value = appendWord(row.ID.appendKey(value), uint64(row.Deliveries))
	}
	var time uint64
	if consumer != Nobody {
		time = uint64(deliveredMs) + 1
	}
	return Run{rows[len(rows)-1].ID, appendWord(appendWord(appendWord(value, consumer), time), turn)}
}

// Len is the number of rows.
func (r Run) Len() int { return max(len(r.value)-trailerBytes, 0) / rowBytes }

func (r Run) trailer() []byte { return r.value[len(r.value)-trailerBytes:] }

// Consumer is the number of the consumer that holds the rows, or Nobody.
func (r Run) Consumer() uint64 { return word(r.trailer(), consumerWord) }

// DeliveredMs is when the rows were last delivered; 0 if they are released.
func (r Run) DeliveredMs() int64 { return int64(max(word(r.trailer(), timeWord), 1) - 1) }

func (r Run) id(i int) ID { return idAt(r.value[i*rowBytes:]) }

func (r Run) row(i int) Row { return Row{r.id(i), int64(word(r.value[i*rowBytes:], 2))} }

// search returns the first row whose ID is at least id.
func (r Run) search(id ID) (i int, found bool) {
	if r.Len() > 0 && r.id(0).Less(id) {
		i = sort.Search(r.Len(), func(i int) bool { return !r.id(i).Less(id) })
	}
	return i, i < r.Len() && r.id(i) == id
}

func (r *Run) delete(i int) {
	if i == 0 {
		r.value = r.value[rowBytes:]
	} else {
		r.value = append(r.value[:i*rowBytes], r.value[(i+1)*rowBytes:]...)
	}
}

// split returns the first n rows, at least one, as a run of their own, and the rest.
func (r Run) split(n int) (lower, upper Run) {
	value := append(append(make([]byte, 0, n*rowBytes+trailerBytes), r.value[:n*rowBytes]...), r.trailer()...)
	return Run{r.id(n - 1), value}, Run{r.bound, r.value[n*rowBytes:]}
}

// Rows yields the rows whose IDs lie between from and to, both included.
func (r Run) Rows(from, to ID) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		for i, _ := r.search(from); i < r.Len(); i++ {
			if row := r.row(i); to.Less(row.ID) || !yield(row) {
				return
			}
		}
	}
}

// Count is the number of Rows.
func (r Run) Count(from, to ID) int {
	lo, _ := r.search(from)
	hi, found := r.search(to)
	if found {
		hi++
	}
	return max(hi-lo, 0)
}

// keys returns the run's keys in Group.runs, byConsumer and byAge.
func (r Run) keys() (byID [idBytes]byte, byConsumer [wordBytes + idBytes]byte, byAge [2*wordBytes + idBytes]byte) {
	r.bound.appendKey(byID[:0])
	r.bound.appendKey(appendWord(byConsumer[:0], r.Consumer()))
	r.bound.appendKey(append(byAge[:0], r.trailer()[timeWord*wordBytes:]...))
	return byID, byConsumer, byAge
}
