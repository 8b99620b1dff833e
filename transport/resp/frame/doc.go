// Package frame cuts a client's bytes into commands, in RESP or inline form.
//
// Every count and length is checked against its limit before the data behind it
// is awaited. A command that arrives in pieces is scanned twice at most, however
// small the pieces. Arguments are slices of the input, so nothing is allocated
// for a command.
package frame
