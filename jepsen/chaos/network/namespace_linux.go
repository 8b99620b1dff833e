package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

const (
	deviceName      = "eth0"
	threadNamespace = "/proc/thread-self/ns/net"
)

// namespace is a network namespace whose only link ends in this process.
type namespace struct {
	handle *os.File
	device *os.File
}

func newNamespace() (*namespace, error) {
	ns := &namespace{}
	err := away(func() error { return unix.Unshare(unix.CLONE_NEWNET) }, func() (err error) {
		if ns.handle, err = os.Open(threadNamespace); err != nil {
			return err
		}
		if ns.device, err = openDevice(); err != nil {
			return err
		}
		// Let 127.0.0.0/8 out through the device, and leave lo with 127.0.0.1 alone.
		if err := os.WriteFile("/proc/sys/net/ipv4/conf/all/route_localnet", []byte("1"), 0o600); err != nil {
			return err
		}
		return configure("lo", netip.MustParsePrefix("127.0.0.1/32"))
	})
	if err != nil {
		_ = ns.close()
		return nil, err
	}
	return ns, nil
}

func (ns *namespace) close() error { return errors.Join(ns.device.Close(), ns.handle.Close()) }

func (ns *namespace) do(f func() error) error {
	return away(func() error { return unix.Setns(int(ns.handle.Fd()), unix.CLONE_NEWNET) }, f)
}

func (ns *namespace) setAddress(address netip.Addr) error {
	return ns.do(func() error { return configure(deviceName, netip.PrefixFrom(address, 24)) })
}

// away runs f on a thread that leave has taken to another namespace, and brings the thread home.
func away(leave, f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := os.Open(threadNamespace)
	if err != nil {
		return err
	}
	if err := leave(); err != nil {
		return errors.Join(err, home.Close())
	}
	defer func() {
		if err := errors.Join(unix.Setns(int(home.Fd()), unix.CLONE_NEWNET), home.Close()); err != nil {
			panic(fmt.Sprintf("a thread is stuck in a test host's namespace: %v", err))
		}
	}()
	return f()
}

func openDevice() (*os.File, error) {
	request, err := unix.NewIfreq(deviceName)
	if err != nil {
		return nil, err
	}
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("/dev/net/tun: %w", err)
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), deviceName), nil
}

// configure brings a device of the calling thread's namespace up, with one address.
func configure(device string, address netip.Prefix) (err error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unix.Close(fd)) }()
	request, err := unix.NewIfreq(device)
	if err != nil {
		return err
	}
	for _, step := range []struct {
		ioctl uint
		fill  func() error
	}{
		{unix.SIOCSIFMTU, func() error { request.SetUint32(mtuBytes); return nil }},
		{unix.SIOCSIFFLAGS, func() error { request.SetUint16(unix.IFF_UP | unix.IFF_NOARP); return nil }},
		{unix.SIOCSIFADDR, func() error { return request.SetInet4Addr(address.Addr().AsSlice()) }},
		{unix.SIOCSIFNETMASK, func() error { return request.SetInet4Addr(net.CIDRMask(address.Bits(), 32)) }},
	} {
		if err := errors.Join(step.fill(), unix.IoctlIfreq(fd, step.ioctl, request)); err != nil {
			return fmt.Errorf("configuring %s, ioctl %#x: %w", device, step.ioctl, err)
		}
	}
	return nil
}
