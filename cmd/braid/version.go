package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
)

// version is set by the linker in a release.
var version string

func init() {
	// The go command derives one from the checkout's tag or commit.
	if info, ok := debug.ReadBuildInfo(); version == "" && ok {
		version = strings.Trim(info.Main.Version, "()")
	}
}

type versionCommand struct{}

func (versionCommand) Run() error {
	_, err := fmt.Printf("braid %s (%s, %s/%s)\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
