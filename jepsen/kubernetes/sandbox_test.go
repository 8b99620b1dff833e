//go:build heavy && linux

package kubernetes

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"braid/jepsen/chaos/network"
	"braid/jepsen/rig"
)

// engine stands in for a container engine, with one image.
type engine struct {
	rig     *rig.Rig
	network *network.Network
	binary  string
	// image holds the words of the Dockerfile's last instruction of each kind.
	image map[string][]string
	// client is the host of DNS, of probes and of all clients.
	client *network.Host
	dns    *network.DNS
}

func newEngine(t *testing.T) *engine {
	t.Helper()
	e := &engine{image: map[string][]string{}}
	dockerfile, err := os.ReadFile(deploy + "/Dockerfile")
	must(t, err)
	for line := range strings.Lines(string(dockerfile)) {
		if words := strings.Fields(line); len(words) > 0 {
			e.image[words[0]] = words[1:]
		}
	}
	e.binary, err = rig.Binary()
	must(t, err)
	e.network, err = network.Private()
	must(t, err)
	t.Cleanup(func() { must(t, e.network.Close()) })
	e.rig = rig.ForTest(t)
	e.client, err = e.network.NewHost()
	must(t, err)
	e.dns, err = e.client.ServeDNS()
	must(t, err)
	t.Cleanup(func() { must(t, e.dns.Close()) })
	return e
}

// sandbox is where a container's processes run.
type sandbox struct {
	*engine
	name, root  string
	host        *network.Host
	user, group int
	env         []string
	mounts      []mount
}

type mount struct {
	source, target string
	readOnly       bool
}

func (e *engine) newSandbox(name, resolverOptions string) (s *sandbox, err error) {
	s = &sandbox{engine: e, name: name, root: filepath.Join(e.rig.Dir, e.rig.NextName("root")), env: slices.Clone(e.image["ENV"])}
	if _, err := fmt.Sscanf(e.image["USER"][0], "%d:%d", &s.user, &s.group); err != nil {
		return nil, err
	}
	if s.host, err = e.network.NewHost(); err != nil {
		return nil, err
	}
	resolver := fmt.Sprintf("nameserver %s\n%s\n", netip.MustParseAddrPort(e.dns.Address()).Addr(), resolverOptions)
	s.mounts = []mount{{e.binary, "/usr/local/bin/braid", true}}
	return s, errors.Join(s.write("usr/local/bin/braid", ""), s.mount(mount{"/proc", "/proc", true}),
		s.write("etc/resolv.conf", resolver), s.write("etc/hosts", "127.0.0.1 localhost\n"))
}

func (s *sandbox) write(path, content string) error {
	path = filepath.Join(s.root, path)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
}

func (s *sandbox) mount(m mount) error {
	s.mounts = append(s.mounts, m)
	return os.MkdirAll(filepath.Join(s.root, m.target), 0o755)
}

// enter runs in a mount namespace that ends with the process. Each step execs the next, so signals reach the command.
const enter = `while [ "$1" != -- ]; do mount --no-mtab --bind -o "$1" "$2" "$3"; shift 3; done; shift; exec "$@"`

func (s *sandbox) start(logName string, command ...string) (process *rig.Process, err error) {
	argv := []string{"unshare", "--mount", "sh", "-ec", enter, "sh", "ro", s.root, s.root}
	for _, m := range s.mounts {
		argv = append(argv, map[bool]string{true: "ro", false: "rw"}[m.readOnly], m.source, filepath.Join(s.root, m.target))
	}
	argv = slices.Concat(argv, []string{"--", "setpriv", "--no-new-privs", "env", "-i"}, s.env,
		[]string{"/usr/bin/unshare", "--root", s.root, "--setuid", strconv.Itoa(s.user), "--setgid", strconv.Itoa(s.group), "--"}, command)
	err = s.host.Do(func() error {
		process, err = s.rig.Start(logName, nil, argv...)
		return err
	})
	return process, err
}

// exec is what kubectl exec and docker exec do.
func (s *sandbox) exec(command ...string) (string, error) {
	process, err := s.start(s.name+"-exec", command...)
	if err != nil {
		return "", err
	}
	return finish(process)
}

// unplug makes the sandbox's address silent, as a deleted pod's is.
func (s *sandbox) unplug() error { return s.host.SetAddress(s.network.NewAddress()) }
