package peer

import (
	"bufio"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

const (
	protocolVersion = 1
	magic           = "BRAID\x00"
	prefaceBytes    = len(magic) + 2
	maxHelloBytes   = 8 << 10
)

// hello is the first frame in each direction.
type hello struct {
	Cluster ClusterID
	Card    Card
	Service Service
	Want    NodeID `json:",omitempty"` // from the dialler; empty for whoever is there
	Served  bool   `json:",omitempty"` // from the listener: the service has a handler
}

func decodeHello(frame []byte) (hello, error) {
	var h hello
	if err := json.Unmarshal(frame, &h); err != nil {
		return hello{}, fmt.Errorf("malformed hello: %w", err)
	}
	if !isWord(string(h.Cluster), 2*idBytes) || !isWord(string(h.Want), 2*idBytes) {
		return hello{}, errors.New("malformed hello: invalid ID")
	}
	if err := h.Card.check(); err != nil {
		return hello{}, fmt.Errorf("malformed hello: %w", err)
	}
	return h, nil
}

// admit decides whether a connection may be used. Both sides see both hellos,
// so they reach the same verdict and can each give the reason.
func admit(dialler, listener hello) error {
	clustered := dialler.Cluster != "" && listener.Cluster != ""
	switch {
	case dialler.Service != Formation && clustered && dialler.Cluster != listener.Cluster:
		return fmt.Errorf("%w: %w: the dialler is in %s and the listener in %s",
			ErrGone, ErrOtherCluster, dialler.Cluster, listener.Cluster)
	case dialler.Want != "" && dialler.Want != listener.Card.Node:
		return fmt.Errorf("%w: node %s was dialled, but node %s listens there", ErrGone, dialler.Want, listener.Card.Node)
	case dialler.Service != Formation && !clustered:
		return ErrNoCluster
	case !listener.Served:
		return fmt.Errorf("%s: %w", dialler.Service, ErrNotServed)
	}
	return nil
}

func preface(secure bool) []byte {
	p := append([]byte(magic), protocolVersion, 0)
	if secure {
		p[prefaceBytes-1] = 1
	}
	return p
}

func checkPreface(p [prefaceBytes]byte, secure bool) error {
	version, theirsSecure := p[len(magic)], p[prefaceBytes-1] != 0
	switch {
	case string(p[:len(magic)]) != magic:
		return ErrNotPeer
	case version > protocolVersion:
		return fmt.Errorf("%w: the other node speaks %d, newer than this node's %d; upgrade this node", ErrVersion, version, protocolVersion)
	case version < protocolVersion:
		return fmt.Errorf("%w: the other node speaks %d, older than this node's %d; upgrade that node", ErrVersion, version, protocolVersion)
	case secure && !theirsSecure:
		return fmt.Errorf("%w: this node has one and uses TLS, and the other has none", ErrSecret)
	case !secure && theirsSecure:
		return fmt.Errorf("%w: the other node has one and uses TLS, and this one has none", ErrSecret)
	}
	return nil
}

// open exchanges prefaces and, given a secret, starts TLS in the given role.
func (c *Conn) open(role func(net.Conn, *tls.Config) *tls.Conn) error {
	config := c.network.tls
	if _, err := c.socket.Write(preface(config != nil)); err != nil {
		return err
	}
	var theirs [prefaceBytes]byte
	if _, err := io.ReadFull(c.socket, theirs[:]); err != nil {
		return err
	}
	if err := checkPreface(theirs, config != nil); err != nil {
		return err
	}
	if config == nil {
		c.reader = bufio.NewReaderSize(c.socket, readBufferBytes)
		return nil
	}
	c.corked = &corkedConn{Conn: c.socket}
	c.secure = role(c.corked, config)
	c.reader = bufio.NewReaderSize(c.secure, readBufferBytes)
	err := c.secure.Handshake()
	// The dialler checks the key first, so the listener only gets its alert.
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return fmt.Errorf("%w: %w", ErrSecret, err)
	}
	return err
}

func (c *Conn) sendHello(h hello) error {
	frame, err := json.Marshal(h)
	if err != nil {
		return err
	}
	return c.Send(frame)
}

func (c *Conn) receiveHello() error {
	frame, err := c.Receive(nil)
	if err != nil {
		return err
	}
	c.remote, err = decodeHello(frame)
	return err
}

// greet is the dialler's half of the handshake.
func (c *Conn) greet(want NodeID, service Service) error {
	if err := c.open(tls.Client); err != nil {
		return err
	}
	ours, _ := c.network.introduce(service)
	ours.Want = want
	if err := c.sendHello(ours); err != nil {
		return err
	}
	if err := c.receiveHello(); err != nil {
		return err
	}
	return c.conclude(ours, admit(ours, c.remote))
}

// answer is the listener's half of the handshake.
func (c *Conn) answer() (func(*Conn), error) {
	if err := c.open(tls.Server); err != nil {
		return nil, err
	}
	if err := c.receiveHello(); err != nil {
		return nil, err
	}
	ours, handler := c.network.introduce(c.remote.Service)
	ours.Served = handler != nil
	if err := c.sendHello(ours); err != nil {
		return nil, err
	}
	return handler, c.conclude(ours, admit(c.remote, ours))
}

// conclude learns from a node of our cluster even when the verdict is a refusal:
// after two nodes swap addresses, that is how each is found again.
func (c *Conn) conclude(ours hello, verdict error) error {
	if ours.Cluster != "" && ours.Cluster == c.remote.Cluster {
		c.network.Learn(c.remote.Card)
	}
	if verdict != nil {
		return verdict
	}
	c.service, c.maxFrameBytes = ours.Service, MaxFrameBytes
	if c.service == Formation {
		c.maxFrameBytes = maxFormationFrameBytes
	}
	if err := limitSilence(c.socket, c.service); err != nil {
		return err
	}
	return c.SetDeadline(time.Time{})
}
