package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/redis/go-redis/v9"

	"braid/cmd/braid/transfer"
)

type importCommand struct {
	clientFlags
	Source             string `arg:"" name:"url" help:"The Redis or Valkey to read: redis[s]://[[user]:password@]host[:port][/database]. For a cluster, any of its nodes."`
	SourcePassword     string `help:"The source's password, if it is not in the URL."`
	SourcePasswordFile string `help:"Read the source's password from this file." placeholder:"FILE"`
	SourceTLSCA        string `name:"source-tls-ca" help:"Trust the certificates in this file for a rediss:// source, instead of the system's." placeholder:"FILE"`
}

func (*importCommand) Help() string {
	return `Stop the source's writers and consumers first. The source is only read, and keys that the cluster has already are kept. Exits 0 only if every stream, string and hash is then equal in both.

    braid import redis://old.example:6379 --addr new.example:6379`
}

func (c *importCommand) source() (*redis.Options, error) {
	options, err := transfer.ParseSource(c.Source)
	if err != nil {
		return nil, err
	}
	password, err := readSecret("source-password", c.SourcePassword, c.SourcePasswordFile)
	if options.Password = cmp.Or(password, options.Password); err != nil || c.SourceTLSCA == "" {
		return options, err
	}
	if options.TLSConfig == nil {
		return nil, errors.New("--source-tls-ca needs a URL that starts with rediss://")
	}
	options.TLSConfig, err = trusting("source-tls-ca", c.SourceTLSCA)
	return options, err
}

func (c *importCommand) Run(ctx context.Context) error {
	source, err := c.source()
	if err != nil {
		return err
	}
	var report *transfer.Report
	err = c.transfer(ctx, func(cluster transfer.Cluster) (err error) {
		report, err = cluster.Import(ctx, *source)
		return err
	})
	if err != nil {
		return err
	}
	for _, remark := range report.Remarks {
		tell("%s", remark)
	}
	list := func(names *transfer.Names, format string) {
		if names.Count() > 0 {
			tell(format+":\n%s", countKeys(names.Count()), names)
		}
	}
	list(&report.Unsupported, "Left out %s that Braid cannot hold")
	list(&report.Incomplete, "Copied %s without idempotence records or the order of XNACK releases")
	list(report.Existing, "Did not overwrite %s that the cluster had already")
	list(&report.Different, "Found a difference from the source in %s")
	if report.Different.Count() > 0 {
		return errors.New("the copy differs from the source, which kept changing or has keys that the cluster had already. " +
			"Stop its writers and consumers, delete the differing keys from Braid, and import again")
	}
	tell("Verified %s against the source.", countKeys(report.Verified))
	return nil
}
