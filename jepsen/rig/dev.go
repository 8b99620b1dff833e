package rig

import (
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Dev is one `braid dev`, which keeps its ports from one Start to the next.
type Dev struct {
	// Process is the latest run, and nil before the first.
	*Process

	Binary string
	Flags  []string // added to the command line
	Prefix []string // a command that execs the rest

	Ports               []int // the three cluster ports
	ProxyPort, HTTPPort int

	rig *Rig
}

// NewDev prepares a `braid dev` with its own ports and directory, and does not start it.
func (r *Rig) NewDev(flags ...string) (*Dev, error) {
	binary, err := Binary()
	if err != nil {
		return nil, err
	}
	ports, err := r.Ports(5)
	if err != nil {
		return nil, err
	}
	flags = append([]string{"--dir", filepath.Join(r.Dir, r.NextName("dev"))}, flags...)
	return &Dev{Binary: binary, Flags: flags, Ports: ports[:3], ProxyPort: ports[3], HTTPPort: ports[4], rig: r}, nil
}

// ProxyAddr is the address of the proxy port.
func (d *Dev) ProxyAddr() string { return HostPort(Loopback, d.ProxyPort) }

// HTTPAddr is the address of the HTTP port.
func (d *Dev) HTTPAddr() string { return HostPort(Loopback, d.HTTPPort) }

// Start launches it, and waits until it says that it is ready.
func (d *Dev) Start() (err error) {
	d.Process, err = d.rig.Start("dev", nil, slices.Concat(d.Prefix, []string{
		d.Binary, "dev", "--port", strconv.Itoa(d.Ports[0]), "--proxy-port", strconv.Itoa(d.ProxyPort), "--http-port", strconv.Itoa(d.HTTPPort),
	}, d.Flags)...)
	if err != nil {
		return err
	}
	return Eventually(Patience, func() error {
		if err := d.Alive(); err != nil || strings.Contains(d.Log(), "Braid is ready") {
			return err
		}
		return errors.New("braid dev has not said that it is ready")
	})
}
