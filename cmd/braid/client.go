package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
)

// clientFlags are shared by the commands that talk to a running cluster.
type clientFlags struct {
	Addr string `default:"127.0.0.1:6379" placeholder:"HOST:PORT" help:"Any node's cluster or proxy port (default: ${default})."`
	passwordFlags
	TLSCA string `name:"tls-ca" placeholder:"FILE" help:"Use TLS, and trust the authorities in this PEM file."`
}

// tlsConfig returns nil if TLS is off.
func (f clientFlags) tlsConfig() (*tls.Config, error) {
	if f.TLSCA == "" {
		return nil, nil
	}
	return trusting("tls-ca", f.TLSCA)
}

// trusting returns a configuration that trusts the authorities in the file that flag names.
func trusting(flag, path string) (*tls.Config, error) {
	content, err := readPEM(flag, path)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	if !config.RootCAs.AppendCertsFromPEM(content) {
		return nil, fmt.Errorf("--%s: %s has no PEM certificate", flag, path)
	}
	return config, nil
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
	secure, err := f.tlsConfig()
	if err != nil {
		return nil, err
	}
	logging.Disable()
	return redis.NewClient(&redis.Options{
		Addr: joinAddress(host, port), Password: password, TLSConfig: secure,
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
	case errors.Is(err, io.EOF) && f.TLSCA == "": // go-redis drops the node's own words, as it does any error of HELLO
		return answer, fmt.Errorf("%s closed the connection: if it has TLS, give --tls-ca", f.Addr)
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
