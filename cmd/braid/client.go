package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
)

// clientFlags are shared by the commands that talk to a running cluster.
type clientFlags struct {
	Addr string `default:"127.0.0.1:6379" placeholder:"HOST:PORT" help:"Any node's cluster or proxy port (default: ${default})."`
	passwordFlags
}

func (f clientFlags) connect() (*redis.Client, error) {
	const defaultProxyPort = 6379
	host, port, err := splitAddress(f.Addr, defaultProxyPort)
	if err != nil {
		return nil, fmt.Errorf("--addr: %w", err)
	}
	password, err := f.password()
	if err != nil {
		return nil, err
	}
	logging.Disable()
	return redis.NewClient(&redis.Options{
		Addr: joinAddress(host, port), Password: password,
		MaxRetries: -1, DialerRetries: 1, ReadTimeout: -1, ContextTimeoutEnabled: true,
	}), nil
}

// askJSON sends a BRAID subcommand that answers in JSON.
func askJSON[T any](ctx context.Context, f clientFlags, subcommand string, args ...string) (answer T, err error) {
	client, err := f.connect()
	if err != nil {
		return answer, err
	}
	defer func() { _ = client.Close() }()
	defer context.AfterFunc(ctx, func() { _ = client.Close() })()
	command := []any{"BRAID", subcommand}
	for _, arg := range args {
		command = append(command, arg)
	}
	text, err := client.Do(ctx, command...).Text()
	switch {
	case redis.IsAuthError(err):
		return answer, fmt.Errorf("%s needs the right --password: %w", f.Addr, err)
	case err != nil:
		return answer, fmt.Errorf("no answer from a Braid node at --addr %s: %w", f.Addr, err)
	}
	return answer, json.Unmarshal([]byte(text), &answer)
}

func printJSON[T any](value T) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
