//go:build heavy && linux

package kubernetes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// prepare makes the pod's sandbox, and returns the command to run in it.
func (w *podWorker) prepare() (command []string, err error) {
	sources := map[string]string{}
	for _, v := range w.pod.Spec.Volumes {
		if sources[v.Name], err = w.provide(v); err != nil {
			return nil, err
		}
	}
	env, err := w.environment()
	if err != nil {
		return nil, err
	}
	s, err := w.newSandbox(w.pod.Metadata.Name, "search "+domain+" svc.cluster.local cluster.local\noptions ndots:5")
	if err != nil {
		return nil, err
	}
	s.user, s.group = w.pod.Spec.SecurityContext.RunAsUser, w.pod.Spec.SecurityContext.RunAsGroup
	for name, value := range env {
		s.env = append(s.env, name+"="+value)
	}
	for _, m := range w.container.VolumeMounts {
		err = errors.Join(err, s.mount(mount{sources[m.Name], m.MountPath, m.ReadOnly}))
	}
	for _, word := range slices.Concat(w.container.Command, w.container.Args) {
		command = append(command, env.expand(word))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sandbox, w.sandboxes[s.name] = s, s
	return command, err
}

func (w *podWorker) claim(v volume) (metadata, error) {
	claim, err := get[object](w.api, core("persistentvolumeclaims/"+v.PersistentVolumeClaim.ClaimName))
	return claim.Metadata, err
}

// provide returns a volume's directory. Root owns it, so the pod has access only through its fsGroup.
func (w *podWorker) provide(v volume) (dir string, err error) {
	share := func(path string, mode fs.FileMode) error {
		return errors.Join(os.Chown(path, 0, w.pod.Spec.SecurityContext.FSGroup), os.Chmod(path, mode))
	}
	switch {
	case v.PersistentVolumeClaim != nil:
		claim, err := w.claim(v)
		if err != nil {
			return "", err
		}
		dir = filepath.Join(w.rig.Dir, "volume-"+claim.UID)
		return dir, errors.Join(os.MkdirAll(filepath.Join(dir, "lost+found"), 0o700), share(dir, 0o770|fs.ModeSetgid))
	case v.Secret != nil:
		stored, err := get[secret](w.api, core("secrets/"+v.Secret.SecretName))
		dir = filepath.Join(w.rig.Dir, v.Name+"-"+w.pod.Metadata.UID)
		err = errors.Join(err, os.MkdirAll(dir, 0o755))
		for _, item := range v.Secret.Items {
			content, found := stored.Data[item.Key]
			if !found {
				return "", errors.Join(err, fmt.Errorf("secret %s has no %s", v.Secret.SecretName, item.Key))
			}
			path := filepath.Join(dir, item.Path)
			err = errors.Join(err, os.WriteFile(path, content, 0o600), share(path, v.Secret.DefaultMode))
		}
		return dir, err
	}
	return "", fmt.Errorf("volume %s is of a kind that is not imitated", v.Name)
}

type environment map[string]string

var reference = regexp.MustCompile(`\$\(\w+\)`)

// expand leaves a reference to an unknown variable as it is.
func (e environment) expand(text string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if value, known := e[match[2:len(match)-1]]; known {
			return value
		}
		return match
	})
}

func (w *podWorker) environment() (environment, error) {
	env := environment{"HOSTNAME": w.pod.Metadata.Name}
	services, err := list[service](w.api, core("services"))
	for _, s := range services {
		if ip := s.Spec.ClusterIP; w.pod.Spec.EnableServiceLinks && ip != "None" {
			prefix, port := strings.ToUpper(strings.ReplaceAll(s.Metadata.Name, "-", "_")), strconv.Itoa(s.Spec.Ports[0].Port)
			env[prefix+"_SERVICE_HOST"], env[prefix+"_SERVICE_PORT"], env[prefix+"_PORT"] = ip, port, "tcp://"+ip+":"+port
		}
	}
	fields := map[string]string{"metadata.name": w.pod.Metadata.Name, "metadata.namespace": namespace}
	for _, variable := range w.container.Env {
		env[variable.Name] = env.expand(variable.Value) + fields[variable.ValueFrom.FieldRef.FieldPath]
	}
	return env, err
}
