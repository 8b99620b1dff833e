package main

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"braid/jepsen/bench/load"
)

// A metric is one figure of a sample.
type metric int

const (
	rate metric = iota
	p50
	p99
)

func (m metric) of(s sample) float64 {
	if m == rate {
		return s.Rate()
	}
	return s.Latency([...]float64{p50: 0.5, p99: 0.99}[m]).Seconds()
}

func (m metric) format(value float64) string {
	if m == rate {
		return humanize.Comma(int64(value)) + "/s"
	}
	return fmt.Sprintf("%.2f ms", 1000*value)
}

func (m metric) suffix() string { return [...]string{rate: "", p50: ", p50", p99: ", p99"}[m] }

func (s sample) microsPerOp(cpu time.Duration) float64 { return 1e6 * cpu.Seconds() / float64(s.Ops) }
func (s sample) serverMicros() float64                 { return s.microsPerOp(s.serverCPU) }
func (s sample) loadMicros() float64                   { return s.microsPerOp(s.loadCPU) }

func (s sample) describe(metrics []metric) string {
	var line strings.Builder
	for _, m := range metrics {
		fmt.Fprintf(&line, "%12s%s  ", m.format(m.of(s)), m.suffix())
	}
	fmt.Fprintf(&line, "CPU per operation: servers %.2f µs, load %.2f µs", s.serverMicros(), s.loadMicros())
	if s.cutShort {
		fmt.Fprintf(&line, " (out of room after %.0f s)", s.Elapsed.Seconds())
	}
	return line.String()
}

// spread returns the least, the median and the greatest of a figure.
func spread(samples []sample, figure func(sample) float64) (least, median, greatest float64) {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = figure(s)
	}
	slices.Sort(values)
	last := len(values) - 1
	return values[0], (values[last/2] + values[(last+1)/2]) / 2, values[last]
}

// A comparison is a goal and what was measured. A ratio of zero was not measured.
type comparison struct {
	goal
	label          string
	best           string // the peer, or the bound
	ratio, sharded float64
	// partial says that a peer was left out, or that Braid ran for less than it should.
	partial bool
}

func (r result) compare(g goal) comparison {
	// score rises with speed, and is zero for a peer that did not run.
	score := func(p peer) float64 {
		if len(r.samples[p]) == 0 {
			return 0
		}
		_, median, _ := spread(r.samples[p], g.metric.of)
		if g.metric == rate {
			return median
		}
		return 1 / median
	}
	c := comparison{goal: g, label: r.title + g.metric.suffix()}
	var toBeat float64
	if g.within > 0 {
		c.best, toBeat = g.metric.format(g.within.Seconds()), 1/g.within.Seconds()
	}
	for _, p := range g.against {
		if score(p) > toBeat {
			c.best, toBeat = string(p), score(p)
		}
		c.partial = c.partial || score(p) == 0
	}
	if toBeat == 0 {
		return c
	}
	ratios := []*float64{&c.ratio, &c.sharded}
	for i, p := range g.subjects() {
		*ratios[i] = score(p) / toBeat
		c.partial = c.partial || r.held && slices.ContainsFunc(r.samples[p], func(s sample) bool { return s.cutShort })
	}
	return c
}

func (c comparison) verdict() string {
	switch {
	case c.ratio > 0 && c.ratio < c.must || c.sharded > 0 && c.sharded < c.mustSharded:
		return "MISSED"
	case c.partial || c.ratio == 0 || c.mustSharded > 0 && c.sharded == 0:
		return "incomplete"
	case c.aim > 0 && c.ratio >= c.aim:
		return "aim met"
	default:
		return "met"
	}
}

type report []result

func (r report) comparisons() []comparison {
	var all []comparison
	for _, result := range r {
		for _, g := range result.goals {
			if c := result.compare(g); c.ratio > 0 || c.sharded > 0 {
				all = append(all, c)
			}
		}
	}
	return all
}

// markdown is aligned, so that it reads well in a terminal too.
func (r report) markdown(o options) string {
	figures := [][]string{{"Work", "Peer", "Median", "Range", "Server CPU, µs/op", "Load CPU, µs/op"}}
	for _, result := range r {
		for _, m := range result.metrics() {
			label := result.title + m.suffix()
			for _, p := range result.peers() {
				if samples := result.samples[p]; len(samples) > 0 {
					least, median, greatest := spread(samples, m.of)
					_, server, _ := spread(samples, sample.serverMicros)
					_, load, _ := spread(samples, sample.loadMicros)
					figures = append(figures, []string{label, string(p), m.format(median),
						m.format(least) + " to " + m.format(greatest), fmt.Sprintf("%.2f", server), fmt.Sprintf("%.2f", load)})
					label = ""
				}
			}
		}
	}
	ratios := [][]string{{"Work", "Against", "One shard", "Must", "Aim", "Three shards", "Must", "Result"}}
	for _, c := range r.comparisons() {
		ratios = append(ratios, []string{c.label, c.best, times("%.2f", c.ratio), times("%g", c.must), times("%g", c.aim),
			times("%.2f", c.sharded), times("%g", c.mustSharded), c.verdict()})
	}
	method := fmt.Sprintf("Servers and load share %d cores (%s/%s). A figure is the median of %d x %v; in a held row, Braid's is of %d x %v.\n"+
		"\"12 x 100\" is 12 connections with pipelines of 100. Reads and claims count entries. A latency's ratio is the peer's over Braid's.\n%v\n",
		runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, o.Runs, o.Duration, min(o.Runs, o.HeldRuns), o.Hold, load.Usual)
	if o.Smoke {
		method = "This was a smoke run: it shows that the rows work, and its figures mean nothing.\n"
	}
	return table(figures) + "\n" + table(ratios) + "\n" + method
}

func times(format string, ratio float64) string {
	if ratio == 0 {
		return ""
	}
	return fmt.Sprintf(format+"x", ratio)
}

func table(lines [][]string) string {
	var text strings.Builder
	aligned := tabwriter.NewWriter(&text, 0, 0, 1, ' ', 0)
	for _, cells := range slices.Insert(lines, 1, slices.Repeat([]string{"---"}, len(lines[0]))) {
		_, _ = fmt.Fprintf(aligned, "| %s\t|\n", strings.Join(cells, "\t| "))
	}
	_ = aligned.Flush() // a Builder cannot fail
	return text.String()
}
