package gossip

import (
	"encoding/binary"
	"encoding/json"
	"slices"
	"sync"

	"github.com/hashicorp/memberlist"

	"braid/internal/wake"
	"braid/transport/peer"
)

// formatVersion is the first byte of metadata and of exchanged state. Any other
// is ignored.
const formatVersion = 1

// sighting is a member's metadata.
type sighting struct {
	started int64
	addr    string
}

func (s sighting) encode() []byte {
	return append(binary.BigEndian.AppendUint64([]byte{formatVersion}, uint64(s.started)), s.addr...)
}

func decodeSighting(b []byte) (sighting, bool) {
	const addrOffset = 1 + 8
	if len(b) < addrOffset || b[0] != formatVersion {
		return sighting{}, false
	}
	return sighting{int64(binary.BigEndian.Uint64(b[1:])), string(b[addrOffset:])}, true
}

// roster is memberlist's delegate. Events arrive under memberlist's lock, so
// they only make a note.
type roster struct {
	network *peer.Network
	self    peer.Card
	news    chan struct{} // a member has a newer start than its known card

	mu        sync.Mutex
	live      map[peer.NodeID]sighting
	residents map[string]peer.Card // who answered at an address, which a seed may spell its own way
}

func newRoster(network *peer.Network, self peer.Card) *roster {
	return &roster{
		network:   network,
		self:      self,
		news:      make(chan struct{}, 1),
		live:      map[peer.NodeID]sighting{},
		residents: map[string]peer.Card{},
	}
}

// wanted returns the addresses to join: seeds and cards at which no live member
// is known, and members whose card is out of date.
func (r *roster) wanted(seeds []string) []string {
	candidates := slices.Clone(seeds)
	for _, card := range r.network.Cards() {
		candidates = append(candidates, card.PeerAddr)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	settled := map[string]bool{}
	for addr, card := range r.residents {
		seen, ok := r.live[card.Node]
		settled[addr] = ok && seen.started == card.Started
	}
	var outdated []string
	for node, seen := range r.live {
		switch card, known := r.network.Card(node); {
		case !known || card.Started < seen.started:
			outdated = append(outdated, seen.addr)
		case card.Started == seen.started:
			settled[seen.addr] = true
		}
	}
	return append(outdated, slices.DeleteFunc(candidates, func(addr string) bool { return settled[addr] })...)
}

func (r *roster) foundAt(addr string, card peer.Card) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.residents[addr] = card
}

// forgetResidents allows for a name that comes to stand for another node.
func (r *roster) forgetResidents() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.residents)
}

func (r *roster) NotifyJoin(member *memberlist.Node) { r.NotifyUpdate(member) }

func (r *roster) NotifyUpdate(member *memberlist.Node) {
	seen, ok := decodeSighting(member.Meta)
	if !ok {
		return
	}
	node := peer.NodeID(member.Name)
	r.mu.Lock()
	r.live[node] = seen
	r.mu.Unlock()
	if card, known := r.network.Card(node); !known || card.Started < seen.started {
		wake.Poke(r.news)
	}
}

func (r *roster) NotifyLeave(member *memberlist.Node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.live, peer.NodeID(member.Name))
}

func (r *roster) NodeMeta(int) []byte { return sighting{r.self.Started, r.self.PeerAddr}.encode() }

// LocalState leaves out nodes that are not live, so that the cards of those gone
// for good do not circulate for ever.
func (r *roster) LocalState(bool) []byte {
	cards := r.network.Cards()
	r.mu.Lock()
	cards = slices.DeleteFunc(cards, func(card peer.Card) bool {
		_, live := r.live[card.Node]
		return !live
	})
	r.mu.Unlock()
	state, _ := json.Marshal(cards) // strings and numbers cannot fail
	return append([]byte{formatVersion}, state...)
}

func (r *roster) MergeRemoteState(state []byte, _ bool) {
	var cards []peer.Card
	if len(state) == 0 || state[0] != formatVersion || json.Unmarshal(state[1:], &cards) != nil {
		return
	}
	for _, card := range cards {
		r.network.Learn(card)
	}
}

func (*roster) NotifyMsg([]byte) {}

func (*roster) GetBroadcasts(int, int) [][]byte { return nil }
