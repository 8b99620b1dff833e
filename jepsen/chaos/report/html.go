package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
)

//go:embed page.html
var pageText string

var pageTemplate = template.Must(template.New("page").Parse(pageText))

// Sizes in the timeline, in pixels.
const (
	intervalPixels = 6
	rowPixels      = 16
	classPixels    = 5
	ratePixels     = 100
	marginPixels   = 20
)

type page struct {
	*Report
	Width, Height int
	Labels        []label // fixed at the left
	Ticks         []label
	Bars          []bar
	Paths         []path
	Marks         []label
	Kinds         []kind
}

type label struct {
	X, Y int
	Text string
}

type bar struct {
	label
	Width, Hue int
	Fault
}

type path struct{ Class, Data string }

type kind struct {
	Name           string
	Struck, Missed int
}

// WriteHTML writes the page. All text in it is escaped.
func (r *Report) WriteHTML(out io.Writer) error {
	p := &page{Report: r, Width: pixels(r.Duration) + 4*marginPixels, Height: marginPixels}
	p.countKinds()
	p.drawFaults()
	p.drawLatency()
	p.drawRate()
	for at := time.Duration(0); at <= r.Duration; at += 5 * time.Second {
		p.Ticks = append(p.Ticks, label{X: pixels(at), Text: fmt.Sprintf("%.0f s", at.Seconds())})
	}
	for _, v := range r.Violations {
		p.Marks = append(p.Marks, label{X: pixels(min(v.At, r.Duration)), Text: string(v.Rule)})
	}
	return pageTemplate.Execute(out, p)
}

func pixels(at time.Duration) int { return int(at * intervalPixels / intervalWidth) }

func (p *page) countKinds() {
	kinds := map[string]kind{}
	for _, f := range p.Faults {
		k := kinds[f.Name]
		if k.Name = f.Name; f.Struck {
			k.Struck++
		} else {
			k.Missed++
		}
		kinds[f.Name] = k
	}
	for _, name := range slices.Sorted(maps.Keys(kinds)) {
		p.Kinds = append(p.Kinds, kinds[name])
	}
}

// drawFaults gives each node as many rows as it has faults at once.
func (p *page) drawFaults() {
	for _, node := range p.Nodes {
		p.Labels = append(p.Labels, label{Y: p.Height + rowPixels - 4, Text: node})
		rowEnds := []time.Duration{0}
		for _, f := range p.Faults {
			if !slices.Contains(f.Nodes, node) {
				continue
			}
			row := slices.IndexFunc(rowEnds, func(end time.Duration) bool { return end <= f.Start })
			if row < 0 {
				row, rowEnds = len(rowEnds), append(rowEnds, 0)
			}
			rowEnds[row] = f.End
			hue := 360 * slices.IndexFunc(p.Kinds, func(k kind) bool { return k.Name == f.Name }) / len(p.Kinds)
			p.Bars = append(p.Bars, bar{label{X: pixels(f.Start), Y: p.Height + row*rowPixels}, max(2, pixels(f.End-f.Start)), hue, f})
		}
		p.Height += len(rowEnds)*rowPixels + marginPixels/2
	}
}

func (p *page) drawLatency() {
	p.Height += marginPixels + classes*classPixels
	for _, latency := range []time.Duration{time.Millisecond, 10 * time.Millisecond, 100 * time.Millisecond, time.Second} {
		y := p.Height - classOf(latency)*classPixels
		p.Labels = append(p.Labels, label{Y: y + 4, Text: latency.String()})
		p.Paths = append(p.Paths, path{"grid", fmt.Sprintf("M0 %dH%d", y, p.Width)})
	}
	p.plot("worst", func(i interval) (int, int) { return latencyDot(i, 1) })
	p.plot("median", func(i interval) (int, int) { return latencyDot(i, 0.5) })
}

func latencyDot(i interval, share float64) (bottom, top int) {
	class, found := i.quantile(share)
	if !found {
		return 0, 0
	}
	return class*classPixels - 2, class*classPixels + 2
}

func (p *page) drawRate() {
	most := 1
	for _, i := range p.intervals {
		most = max(most, i.OK+i.Refused+i.Unknown)
	}
	p.Height += marginPixels
	p.Labels = append(p.Labels, label{Y: p.Height + 4, Text: fmt.Sprintf("%d ops/s", most*int(time.Second/intervalWidth))})
	p.Height += ratePixels
	p.Labels = append(p.Labels, label{Y: p.Height - 2, Text: "0"})
	scale := func(count int) int { return count * ratePixels / most }
	p.plot("ok", func(i interval) (int, int) { return 0, scale(i.OK) })
	p.plot("refused", func(i interval) (int, int) { return scale(i.OK), scale(i.OK + i.Refused) })
	p.plot("unknown", func(i interval) (int, int) { return scale(i.OK + i.Refused), scale(i.OK + i.Refused + i.Unknown) })
}

// plot draws a vertical stroke for each interval, measured up from the page's present bottom.
func (p *page) plot(class string, stroke func(interval) (bottom, top int)) {
	var data strings.Builder
	for index, i := range p.intervals {
		if bottom, top := stroke(i); top > bottom {
			fmt.Fprintf(&data, "M%d %dV%d", index*intervalPixels+intervalPixels/2, p.Height-bottom, p.Height-top)
		}
	}
	p.Paths = append(p.Paths, path{class, data.String()})
}
