package rig

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// Kind is a reply's first byte on the wire.
type Kind byte

// The types of RESP2, then those that RESP3 adds.
const (
	Simple  Kind = '+'
	Error   Kind = '-'
	Integer Kind = ':'
	Bulk    Kind = '$'
	Array   Kind = '*'

	Null      Kind = '_'
	Double    Kind = ','
	Boolean   Kind = '#'
	BigNumber Kind = '('
	BulkError Kind = '!'
	Verbatim  Kind = '='
	Map       Kind = '%'
	Set       Kind = '~'
	Push      Kind = '>'
)

// Reply keeps every distinction that the wire makes.
type Reply struct {
	Kind  Kind
	Nil   bool    // $-1, *-1 or _
	Text  string  // of any type that is not an aggregate, numbers included
	Items []Reply // a map's keys and values alternate
}

// ReplyError is an error that the server sent, as opposed to a failed connection.
type ReplyError string

func (e ReplyError) Error() string { return string(e) }

// Err returns a ReplyError if the reply is an error.
func (r Reply) Err() error {
	if r.Kind == Error || r.Kind == BulkError {
		return ReplyError(r.Text)
	}
	return nil
}

// Int is the reply's text as a number, or 0 if it is not one.
func (r Reply) Int() int64 {
	n, _ := strconv.ParseInt(r.Text, 10, 64)
	return n
}

// Texts returns the text of each item.
func (r Reply) Texts() []string {
	texts := make([]string, len(r.Items))
	for i, item := range r.Items {
		texts[i] = item.Text
	}
	return texts
}

// Field looks a name up in a map, or in RESP2's flat form of one. A missing name gives the zero Reply.
func (r Reply) Field(name string) Reply {
	for i := 0; i+1 < len(r.Items); i += 2 {
		if r.Items[i].Text == name {
			return r.Items[i+1]
		}
	}
	return Reply{}
}

// String is one line, which differs whenever the replies do: *[$"1-1" :5 $nil +OK].
func (r Reply) String() string {
	switch {
	case r.Nil:
		return string(r.Kind) + "nil"
	case r.Kind.aggregate():
		items := make([]string, len(r.Items))
		for i, item := range r.Items {
			items[i] = item.String()
		}
		return string(r.Kind) + "[" + strings.Join(items, " ") + "]"
	case r.Kind.counted() || strings.ContainsAny(r.Text, ` []"`):
		return string(r.Kind) + strconv.Quote(r.Text)
	default:
		return string(r.Kind) + r.Text
	}
}

func (k Kind) aggregate() bool { return k == Array || k == Map || k == Set || k == Push }
func (k Kind) counted() bool   { return k == Bulk || k == BulkError || k == Verbatim }

// ReadReply reads one reply, and refuses anything that is not exactly RESP.
func ReadReply(in *bufio.Reader) (Reply, error) {
	line, err := in.ReadString('\n')
	if err != nil {
		return Reply{}, err
	}
	if len(line) < 3 || !strings.HasSuffix(line, "\r\n") {
		return Reply{}, fmt.Errorf("malformed reply line %q", line)
	}
	kind, text := Kind(line[0]), line[1:len(line)-2]
	switch kind {
	case Null:
		return Reply{Kind: kind, Nil: true}, nil
	case Simple, Error, Integer, Double, Boolean, BigNumber:
		return Reply{Kind: kind, Text: text}, nil
	}
	if text == "-1" && (kind == Bulk || kind == Array) {
		return Reply{Kind: kind, Nil: true}, nil
	}
	length, err := strconv.ParseUint(text, 10, 31)
	switch {
	case err == nil && kind.counted():
		return readString(in, kind, int64(length))
	case err == nil && kind == Map:
		return readItems(in, kind, 2*length)
	case err == nil && kind.aggregate():
		return readItems(in, kind, length)
	default:
		return Reply{}, fmt.Errorf("malformed reply line %q", line)
	}
}

func readString(in *bufio.Reader, kind Kind, length int64) (Reply, error) {
	var body strings.Builder
	if _, err := io.CopyN(&body, in, length+2); err != nil {
		return Reply{}, err
	}
	text, ended := strings.CutSuffix(body.String(), "\r\n")
	if !ended {
		return Reply{}, fmt.Errorf("a string of %d bytes does not end in CRLF", length)
	}
	return Reply{Kind: kind, Text: text}, nil
}

func readItems(in *bufio.Reader, kind Kind, count uint64) (Reply, error) {
	reply := Reply{Kind: kind}
	for range count {
		item, err := ReadReply(in)
		if err != nil {
			return Reply{}, err
		}
		reply.Items = append(reply.Items, item)
	}
	return reply, nil
}
