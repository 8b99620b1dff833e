// Package console tests the web console in headless Chromium, against real clusters.
// It needs chromium on PATH, and the build tag "heavy".
package console
