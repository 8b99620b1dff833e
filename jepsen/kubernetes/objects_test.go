//go:build heavy && linux

package kubernetes

import (
	"io/fs"
	"slices"
)

// These are the parts of the API's objects that the tests read.

type metadata struct {
	Name, UID         string
	Labels            map[string]string
	DeletionTimestamp string
}

type object struct{ Metadata metadata }

type pod struct {
	Metadata metadata
	Spec     struct {
		Containers                    []container
		Volumes                       []volume
		RestartPolicy                 string
		EnableServiceLinks            bool
		TerminationGracePeriodSeconds int
		SecurityContext               struct{ RunAsUser, RunAsGroup, FSGroup int }
	}
	Status struct {
		PodIP      string
		Conditions []condition
	}
}

type condition struct{ Type, Status string }

func (p pod) ready() bool {
	return p.Metadata.DeletionTimestamp == "" && slices.Contains(p.Status.Conditions, condition{"Ready", "True"})
}

type container struct {
	Command, Args []string
	Env           []struct {
		Name, Value string
		ValueFrom   struct{ FieldRef struct{ FieldPath string } }
	}
	Ports        []namedPort
	VolumeMounts []struct {
		Name, MountPath string
		ReadOnly        bool
	}
	StartupProbe, LivenessProbe, ReadinessProbe *probe
	Lifecycle                                   struct {
		PreStop struct{ Sleep struct{ Seconds int } }
	}
}

type namedPort struct {
	Name          string
	ContainerPort int
}

type probe struct {
	HTTPGet                                         struct{ Path, Port, Scheme string }
	PeriodSeconds, TimeoutSeconds, FailureThreshold int
}

type volume struct {
	Name                  string
	PersistentVolumeClaim *struct{ ClaimName string }
	Secret                *struct {
		SecretName  string
		DefaultMode fs.FileMode
		Items       []struct{ Key, Path string }
	}
}

type secret struct{ Data map[string][]byte }

type service struct {
	Metadata metadata
	Spec     struct {
		ClusterIP string
		Ports     []struct{ Port int }
	}
}

type endpointSlice struct {
	Metadata metadata
	Ports    []struct {
		Name string
		Port int
	}
	Endpoints []struct {
		Addresses  []string
		Hostname   string
		Conditions struct{ Ready bool }
	}
}

type statefulSet struct {
	Metadata struct{ Generation int }
	Spec     struct{ Replicas int }
	Status   struct {
		ObservedGeneration int
		UpdateRevision     string
	}
}
