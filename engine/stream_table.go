package engine

var streamCommands []*Command

var streamType = objectType{name: "stream"}
