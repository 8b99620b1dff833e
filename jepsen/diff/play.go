package diff

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"braid/jepsen/rig"
)

const (
	replyTimeout  = 20 * time.Second
	settleTimeout = 5 * time.Second
	settlePoll    = 200 * time.Microsecond
)

// Outcome is what a server did with a step. The zero Outcome is no reply.
type Outcome struct {
	Reply rig.Reply
	// Waited is how many later steps were sent before a parked command was answered.
	Waited int
}

func (o Outcome) answered() bool { return o.Reply.Kind != 0 }

// Play runs a script without its cleanup, and returns one masked outcome for each step, even with an error.
//
// A server may wake a reader a moment after it has answered the writer. Given the expected outcomes, Play allows
// for that by waiting until the readers that should have been woken have their replies.
func Play(addr string, script Script, expected []Outcome) ([]Outcome, error) {
	steps := script.Steps()
	p := &player{
		addr: addr, protocol: script.Protocol, steps: steps, expected: expected,
		outcomes: make([]Outcome, len(steps)), clients: map[int]*client{},
		parked: map[int]bool{}, woken: make(chan wakeUp, len(steps)),
	}
	var err error
	for first := 0; first < len(steps) && err == nil; {
		end := p.batchEnd(first)
		if err = p.send(first, end); err == nil {
			err = p.settle(end - 1)
		}
		first = end
	}
	err = errors.Join(err, p.close())
	eachExecuted(steps, p.outcomes, mask)
	return p.outcomes, err
}

// execute runs steps that must all succeed.
func execute(addr string, steps []Step) error {
	for _, step := range steps {
		if _, err := rig.Call(addr, step.Args...); err != nil {
			return fmt.Errorf("%v: %w", step, err)
		}
	}
	return nil
}

type client struct {
	*rig.Conn
	id string
}

type wakeUp struct {
	step  int
	reply rig.Reply
	err   error
}

type player struct {
	addr     string
	protocol int
	steps    []Step
	expected []Outcome
	outcomes []Outcome
	clients  map[int]*client
	parked   map[int]bool // by step
	woken    chan wakeUp
}

// monitorConn is the connection that asks how many clients are blocked.
const monitorConn = -1

func (p *player) client(number int) (*client, error) {
	if c := p.clients[number]; c != nil {
		return c, nil
	}
	conn, err := rig.DialTimeout(p.addr, replyTimeout)
	if err != nil {
		return nil, err
	}
	c := &client{Conn: conn}
	p.clients[number] = c
	if p.protocol == 3 {
		if _, err := c.Call("HELLO", "3"); err != nil {
			return nil, err
		}
	}
	id, err := c.Call("CLIENT", "ID")
	c.id = id.Text
	return c, err
}

func (p *player) batchEnd(first int) int {
	end := first + 1
	for ; end < len(p.steps); end++ {
		before, step := p.steps[end-1], p.steps[end]
		if !step.Pipelined || step.Conn != before.Conn || step.Parks || before.Parks || cursorIndex(before.Args) != 0 {
			break
		}
	}
	return end
}

func (p *player) send(first, end int) error {
	c, err := p.client(p.steps[first].Conn)
	if err != nil {
		return err
	}
	var wire []byte
	for _, step := range p.steps[first:end] {
		if step.Args, err = p.withClientID(step.Args); err != nil {
			return err
		}
		wire = step.appendWire(wire)
	}
	// A server may stop reading until its replies are read. A failed write shows as a failed read.
	_ = c.SetWriteDeadline(time.Time{})
	go func() { _, _ = c.Write(wire) }()
	if p.steps[first].Parks {
		p.parked[first] = true
		go func() {
			reply, err := c.Receive()
			p.woken <- wakeUp{first, reply, err}
		}()
		return nil
	}
	for i := first; i < end; i++ {
		if p.outcomes[i].Reply, err = c.Receive(); err != nil {
			return fmt.Errorf("step %d, %s: %w", i, shorten(p.steps[i].String(), 200), err)
		}
	}
	return finishScan(c, p.steps[end-1].Args, &p.outcomes[end-1].Reply)
}

func (p *player) withClientID(args []string) ([]string, error) {
	if len(args) < 3 || name(args) != "CLIENT UNBLOCK" || !strings.HasPrefix(args[2], "@") {
		return args, nil
	}
	number, err := strconv.Atoi(args[2][1:])
	if err != nil {
		return nil, err
	}
	c, err := p.client(number)
	if err != nil {
		return nil, err
	}
	return slices.Concat(args[:2], []string{c.id}, args[3:]), nil
}

// cursorIndex is the position of the cursor in a scan whose pages are unspecified, and otherwise 0.
func cursorIndex(args []string) int {
	switch command := name(args); {
	case command == "SCAN" && len(args) > 1:
		return 1
	case command == "HSCAN" && len(args) > 2 && isWideHash(args[1]):
		return 2
	default:
		return 0
	}
}

// finishScan follows the cursor to its end, and joins the pages into one reply.
func finishScan(c *client, args []string, reply *rig.Reply) error {
	at := cursorIndex(args)
	for deadline := time.Now().Add(replyTimeout); at != 0 && len(reply.Items) == 2 && reply.Items[0].Text != "0"; {
		if time.Now().After(deadline) {
			return errors.New("the scan does not end")
		}
		page, err := c.Do(slices.Concat(args[:at], []string{reply.Items[0].Text}, args[at+1:])...)
		if err != nil {
			return err
		}
		found := item(&page, 1)
		found.Items = append(reply.Items[1].Items, found.Items...)
		*reply = page
	}
	return nil
}

// settle waits until each parked command has either its reply or a place among the server's blocked clients.
func (p *player) settle(last int) error {
	for deadline := time.Now().Add(settleTimeout); len(p.parked) > 0; {
		blocked, err := p.blockedClients()
		if err != nil {
			return err
		}
		if blocked == len(p.parked) && !p.expectsWakeUp(last) {
			return nil
		}
		select {
		case woken := <-p.woken:
			if woken.err != nil {
				return woken.err
			}
			delete(p.parked, woken.step)
			p.outcomes[woken.step] = Outcome{Reply: woken.reply, Waited: last - woken.step}
		case <-time.After(settlePoll):
			if time.Now().After(deadline) {
				return fmt.Errorf("after %v, %d commands are unanswered and blocked_clients is %d", p.steps[last], len(p.parked), blocked)
			}
		}
	}
	return nil
}

func (p *player) expectsWakeUp(last int) bool {
	for step := range p.parked {
		if p.expected != nil && p.expected[step].answered() && step+p.expected[step].Waited <= last {
			return true
		}
	}
	return false
}

var blockedClientsLine = regexp.MustCompile(`(?m)^blocked_clients:(\d+)\r$`)

func (p *player) blockedClients() (int, error) {
	c, err := p.client(monitorConn)
	if err != nil {
		return 0, err
	}
	info, err := c.Call("INFO", "clients")
	if err != nil {
		return 0, err
	}
	match := blockedClientsLine.FindStringSubmatch(info.Text)
	if match == nil {
		return 0, fmt.Errorf("INFO has no blocked_clients: %v", info)
	}
	return strconv.Atoi(match[1])
}

// close hangs up, and waits for the server to forget the readers that were left blocked.
func (p *player) close() error {
	for number, c := range p.clients {
		if number != monitorConn {
			_ = c.Close()
		}
	}
	monitor := p.clients[monitorConn]
	if monitor == nil {
		return nil
	}
	defer func() { _ = monitor.Close() }()
	return rig.Eventually(settleTimeout, func() error {
		blocked, err := p.blockedClients()
		if blocked != 0 {
			return fmt.Errorf("blocked_clients is %d after every reader hung up", blocked)
		}
		return err
	})
}

// eachExecuted visits each command with its result, which for a queued command is a part of EXEC's reply.
func eachExecuted(steps []Step, outcomes []Outcome, visit func(args []string, reply *rig.Reply)) {
	queued := map[int][][]string{}
	for i, step := range steps {
		reply := &outcomes[i].Reply
		switch command := name(step.Args); {
		case reply.Kind == rig.Simple && reply.Text == "QUEUED":
			queued[step.Conn] = append(queued[step.Conn], step.Args)
			continue
		case command == "MULTI" && reply.Err() == nil:
			delete(queued, step.Conn)
		case command == "EXEC" && len(reply.Items) == len(queued[step.Conn]):
			for j, args := range queued[step.Conn] {
				visit(args, &reply.Items[j])
			}
		}
		visit(step.Args, reply)
	}
}
