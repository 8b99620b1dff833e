//go:build !linux

package load

// Evict does nothing: only Linux lets a user drop a file from the page cache.
func Evict(string) error { return nil }
