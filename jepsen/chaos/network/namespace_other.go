//go:build !linux

package network

import (
	"errors"
	"net/netip"
	"os"
)

type namespace struct{ device *os.File }

func newNamespace() (*namespace, error)        { return nil, errors.ErrUnsupported }
func (*namespace) close() error                { return errors.ErrUnsupported }
func (*namespace) do(func() error) error       { return errors.ErrUnsupported }
func (*namespace) setAddress(netip.Addr) error { return errors.ErrUnsupported }
