package main

import (
	"fmt"
	"html"
	"math"
	"slices"
	"strings"
)

// chart draws a bar for each ratio with one shard, and a mark at its target.
func (r report) chart() string {
	const width, left, plot, top, pitch = 920, 440, 420, 52, 22
	comparisons := slices.DeleteFunc(r.comparisons(), func(c comparison) bool { return c.ratio == 0 })
	longest := 1.0
	for _, c := range comparisons {
		longest = max(longest, math.Ceil(c.ratio), math.Ceil(c.must))
	}
	x := func(ratio float64) float64 { return left + plot*ratio/longest }
	bottom := top + pitch*len(comparisons)

	var svg strings.Builder
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	draw(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12" fill="#222">`, width, bottom+12)
	draw(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	draw(`<text x="12" y="22" font-size="14">Braid's speed as a multiple of its peer's. A black mark is the target; an orange bar falls short of it.</text>`)
	for ratio := 0.0; ratio <= longest; ratio += math.Ceil(longest / 10) {
		draw(`<path d="M%.1f %dV%d" stroke="#ddd"/><text x="%.1f" y="%d" text-anchor="middle">%gx</text>`, x(ratio), top, bottom, x(ratio), top-6, ratio)
	}
	for i, c := range comparisons {
		y, colour := top+pitch*i, "#2f6fb5"
		if c.ratio < c.must {
			colour = "#d9730d"
		}
		draw(`<text x="%d" y="%d" text-anchor="end">%s <tspan fill="#666">against %s</tspan></text>`, left-8, y+15, html.EscapeString(c.label), c.best)
		draw(`<rect x="%d" y="%d" width="%.1f" height="14" fill="%s"/>`, left, y+4, x(c.ratio)-left, colour)
		draw(`<path d="M%.1f %dv18" stroke="#000" stroke-width="2"/>`, x(c.must), y+2)
		draw(`<text x="%.1f" y="%d">%.2fx</text>`, x(max(c.ratio, c.must))+6, y+15, c.ratio)
	}
	draw(`</svg>`)
	return svg.String()
}
