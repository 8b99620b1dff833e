package engine

var connectionCommands = []*Command{}
