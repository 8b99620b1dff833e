package main

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unicode"
)

// splitAddress reads host[:port], as people type it.
func splitAddress(text string, defaultPort uint16) (host string, port uint16, err error) {
	text = strings.TrimSpace(text)
	if strings.Contains(text, "@") { // what comes before it may be a password, so it is not repeated
		return "", 0, errors.New("give a host and a port, not a URL with a user or password")
	}
	host, digits, err := net.SplitHostPort(text)
	if err != nil {
		host, digits = strings.Trim(text, "[]"), strconv.Itoa(int(defaultPort))
	}
	number, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || number == 0 || !isHost(host) {
		return "", 0, fmt.Errorf("%q is not a host name or address, with a port or without", text)
	}
	return strings.ToLower(host), uint16(number), nil
}

func isHost(host string) bool {
	const longestName = 254
	_, err := netip.ParseAddr(host)
	return err == nil || host != "" && len(host) <= longestName && !strings.ContainsFunc(host, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-._", r)
	})
}

func joinAddress(host string, port uint16) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// parseAddresses reads a list that commas or white space separate.
func parseAddresses(list string, defaultPort uint16) (addresses []string, err error) {
	for text := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		host, port, err := splitAddress(text, defaultPort)
		if err != nil {
			return nil, err
		}
		addresses = append(addresses, joinAddress(host, port))
	}
	return addresses, nil
}

// binder opens listeners on one address, and remembers the first failure.
type binder struct {
	addr netip.Addr
	err  error
}

func (b *binder) listen(flag string, port uint16) net.Listener {
	if b.err != nil {
		return nil
	}
	listener, err := net.Listen("tcp", netip.AddrPortFrom(b.addr, port).String())
	if err != nil {
		b.err = fmt.Errorf("cannot use port %d: %w: stop what is using it, or choose another with --%s", port, err, flag)
	}
	return listener
}
