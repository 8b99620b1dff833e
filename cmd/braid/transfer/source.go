package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"braid/slots"
)

// readerCount is how many keys are read at once. Their commands share pipelines.
const readerCount = 128

// ParseSource reads a URL such as rediss://user:password@host:6380/2. Its errors do not repeat the password.
func ParseSource(text string) (*redis.Options, error) {
	const form = "the source must look like redis://[[user]:password@]host[:port][/database], or rediss://... for TLS, with special characters of the password percent-encoded"
	text = strings.TrimSpace(text)
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "redis" && parsed.Scheme != "rediss" || parsed.Hostname() == "" || parsed.Fragment != "" {
		return nil, errors.New(form)
	}
	options, err := redis.ParseURL(text)
	if err != nil {
		return nil, errors.New(form)
	}
	return options, nil
}

// server is a Redis, or one master of a Redis Cluster.
type server struct {
	client   *redis.Client
	addr     string
	requests chan *request
	payloads *semaphore.Weighted // the bytes of DUMP replies

	slots     []slots.Range // none unless it is in a cluster
	databases []string      // the others that have keys
	fieldTTLs bool          // some hash has fields that expire
}

// request is commands that go to a server one after another.
type request struct {
	commands [][]any
	last     *redis.Cmd
	done     chan struct{}
}

func dialServer(options redis.Options, addr string) *server {
	options.Addr, options.Protocol, options.DisableIdentity = addr, 2, true
	options.ReadTimeout, options.WriteTimeout, options.DialerRetries = answerTime, answerTime, 1
	if options.TLSConfig != nil {
		options.TLSConfig = options.TLSConfig.Clone()
		options.TLSConfig.ServerName, _, _ = net.SplitHostPort(addr)
	}
	s := &server{client: redis.NewClient(&options), addr: addr, requests: make(chan *request, readerCount), payloads: semaphore.NewWeighted(maxPayloadBytes)}
	// One pipeline's replies are parsed while the server works on the other's.
	go s.pipeline()
	go s.pipeline()
	return s
}

func (s *server) close() {
	close(s.requests)
	_ = s.client.Close()
}

// pipeline sends whatever has been asked for since its last round trip.
func (s *server) pipeline() {
	ctx := context.Background()
	for first := range s.requests {
		batch := []*request{first}
		for gathering := true; gathering && len(batch) < readerCount; {
			select {
			case r := <-s.requests:
				if gathering = r != nil; gathering {
					batch = append(batch, r)
				}
			default:
				gathering = false
			}
		}
		pipe := s.client.Pipeline()
		for _, r := range batch {
			for _, args := range r.commands {
				r.last = pipe.Do(ctx, args...)
			}
		}
		_, _ = pipe.Exec(ctx) // each command has its own error
		for _, r := range batch {
			close(r.done)
		}
	}
}

// sequence returns the last command's reply, which may be nil.
func (s *server) sequence(ctx context.Context, commands ...[]any) (value, error) {
	r := &request{commands: commands, done: make(chan struct{})}
	if err := send(ctx, s.requests, r); err != nil {
		return value{}, err
	}
	select {
	case <-r.done:
	case <-ctx.Done():
		return value{}, context.Cause(ctx)
	}
	reply, err := r.last.Result()
	if errors.Is(err, redis.Nil) {
		err = nil
	}
	return value{reply}, err
}

func (s *server) do(ctx context.Context, args ...any) (value, error) { return s.sequence(ctx, args) }

// timed also returns the server's time, from which the command counts idle times and TTLs.
func (s *server) timed(ctx context.Context, args ...any) (reply value, nowMs int64, err error) {
	both, err := s.sequence(ctx, []any{"MULTI"}, []any{"TIME"}, args, []any{"EXEC"})
	for item := range both.items {
		if failure, failed := item.reply.(error); failed {
			err = failure
		}
	}
	if isRefusal(err, "EXECABORT") {
		err = fmt.Errorf("TIME or %s was refused inside MULTI: %w", args[0], err)
	}
	return both.at(1), both.at(0).at(0).int()*1000 + both.at(0).at(1).int()/1000, err
}

func isRefusal(err error, prefixes ...string) bool {
	refusal, answered := errors.AsType[redis.Error](err)
	return answered && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(refusal.Error(), prefix) })
}

// survey reads INFO, and reports whether the server is in a cluster.
func (s *server) survey(ctx context.Context) (clustered bool, err error) {
	reply, err := s.do(ctx, "INFO")
	if s.client.Options().TLSConfig == nil && (errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)) {
		return false, fmt.Errorf("the source at %s closed the connection: if it has TLS, start its URL with rediss://", s.addr)
	}
	if err != nil {
		return false, fmt.Errorf("cannot read the source at %s: %w", s.addr, err)
	}
	for line := range strings.Lines(reply.text()) {
		name, figures, _ := strings.Cut(strings.TrimSpace(line), ":")
		var major, minor, database int
		if _, err := fmt.Sscanf(line, "redis_version:%d.%d", &major, &minor); err == nil && major*100+minor < 602 {
			return false, fmt.Errorf("the source at %s is Redis %s, and 6.2 is the oldest that can be read", s.addr, figures)
		}
		if _, err := fmt.Sscanf(line, "db%d:", &database); err == nil && database != s.client.Options().DB {
			s.databases = append(s.databases, strconv.Itoa(database))
		} else if err == nil {
			s.fieldTTLs = slices.ContainsFunc(strings.Split(figures, ","), func(figure string) bool {
				name, count, _ := strings.Cut(figure, "=")
				return (name == "subexpiry" || name == "keys_with_volatile_items") && count != "0"
			})
		}
		clustered = clustered || name == "cluster_enabled" && figures == "1"
	}
	return clustered, nil
}

// source is the servers that hold the keys between them.
type source []*server

func (src source) close() {
	for _, s := range src {
		s.close()
	}
}

// openSource returns what it has opened even if it fails.
func openSource(ctx context.Context, options redis.Options) (src source, err error) {
	seed := dialServer(options, options.Addr)
	clustered, err := seed.survey(ctx)
	if err != nil || !clustered {
		return source{seed}, err
	}
	defer seed.close()
	ranges, err := seed.do(ctx, "CLUSTER", "SLOTS")
	if err != nil {
		return nil, fmt.Errorf("cannot list the source's masters: %w", err)
	}
	served := 0
	for r := range ranges.items {
		host := r.at(2).at(0).text()
		if host == "" { // the one that was asked
			host, _, _ = net.SplitHostPort(options.Addr)
		}
		addr := net.JoinHostPort(host, strconv.FormatInt(r.at(2).at(1).int(), 10))
		i := slices.IndexFunc(src, func(s *server) bool { return s.addr == addr })
		if i < 0 {
			i, src = len(src), append(src, dialServer(options, addr))
			if _, err := src[i].survey(ctx); err != nil {
				return src, err
			}
		}
		src[i].slots = append(src[i].slots, slots.Range{First: slots.Slot(r.at(0).int()), Last: slots.Slot(r.at(1).int())})
		served += int(r.at(1).int()-r.at(0).int()) + 1
	}
	if served != slots.Count {
		return src, fmt.Errorf("the source cluster serves only %d of its %d slots", served, slots.Count)
	}
	return src, nil
}

func (src source) holderOf(key string) *server {
	slot := slots.Of([]byte(key))
	for _, s := range src[1:] {
		if slices.ContainsFunc(s.slots, func(r slots.Range) bool { return r.Contains(slot) }) {
			return s
		}
	}
	return src[0]
}

// keyList passes keys to yield until that fails.
type keyList func(ctx context.Context, yield func(key string) error) error

// scan is the keyList of all keys. It can repeat one while a server resizes its table.
func (src source) scan(ctx context.Context, yield func(key string) error) error {
	for _, s := range src {
		for cursor, more := "0", true; more; more = cursor != "0" {
			page, err := s.do(ctx, "SCAN", cursor, "COUNT", 1000)
			if err != nil {
				return fmt.Errorf("cannot list the keys of %s: %w", s.addr, err)
			}
			for key := range page.at(1).items {
				if err := yield(key.text()); err != nil {
					return err
				}
			}
			cursor = page.at(0).text()
		}
	}
	return nil
}

// each calls visit for many keys at once.
func (src source) each(ctx context.Context, list keyList, visit func(k keyReader) error) error {
	tasks, ctx := errgroup.WithContext(ctx)
	keys := make(chan string, readerCount)
	for range readerCount {
		tasks.Go(func() error {
			for key := range keys {
				s := src.holderOf(key)
				err := visit(keyReader{ctx, s, key})
				if isRefusal(err, "MOVED", "ASK") {
					err = fmt.Errorf("its slot is being moved: %w", err)
				}
				if err != nil {
					return fmt.Errorf("key %s of %s: %w", quote(key), s.addr, err)
				}
			}
			return nil
		})
	}
	tasks.Go(func() error {
		defer close(keys)
		return list(ctx, func(key string) error { return send(ctx, keys, key) })
	})
	return tasks.Wait()
}
