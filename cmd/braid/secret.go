package main

import (
	"fmt"
	"os"
	"strings"
)

// readSecret returns the value of the flag name, or the content of the file that name-file gives.
func readSecret(name, value, path string) (string, error) {
	if path != "" {
		if value != "" {
			return "", fmt.Errorf("give --%s or --%s-file, not both", name, name)
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return "", fmt.Errorf("--%s-file: %w", name, err)
		}
		value = string(content)
	}
	// Editors and echo add these, also on the way to an environment variable.
	secret := strings.TrimRight(strings.TrimPrefix(value, "\uFEFF"), "\r\n")
	if secret == "" && path != "" {
		return "", fmt.Errorf("--%s-file: %s is empty", name, path)
	}
	return secret, nil
}

// checkSecretFlags finds a secret that looks like a flag before the parser does, whose error would print it.
func checkSecretFlags(args []string) error {
	for i, flag := range args {
		if (flag == "--password" || flag == "--cluster-secret") && i+1 < len(args) && strings.HasPrefix(args[i+1], "-") {
			return fmt.Errorf("%[1]s needs a value; write one that starts with a dash as %[1]s=VALUE", flag)
		}
	}
	return nil
}

type passwordFlags struct {
	Password     string `help:"What clients give to AUTH."`
	PasswordFile string `help:"Read the password from this file." placeholder:"FILE"`
}

func (f passwordFlags) password() (string, error) {
	return readSecret("password", f.Password, f.PasswordFile)
}
