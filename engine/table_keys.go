package engine

var keyCommands, stringCommands, hashCommands []*Command

var stringType, hashType objectType
