// Package examples tests the guides: it runs their programs over a connection that loses requests
// and replies, and checks that each snippet is a part of one.
package examples
