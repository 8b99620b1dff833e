// Package transfer tests braid backup, restore and import as their users meet them. It
// compares servers by what their commands reply. The tests that need Redis have the tag heavy.
package transfer
