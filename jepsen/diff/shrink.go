package diff

import (
	"slices"
	"time"
)

const shrinkBudget = 15 * time.Second

// shrink looks for a shorter and plainer script that shows a difference with the same signature.
func shrink(found Difference, check func(Script) ([]Difference, error)) Difference {
	deadline := time.Now().Add(shrinkBudget)
	try := func(units []Unit) {
		if time.Now().After(deadline) {
			return
		}
		script := found.Script
		script.Units = units
		differences, err := check(script)
		i := slices.IndexFunc(differences, func(d Difference) bool { return d.Signature == found.Signature })
		if err == nil && i >= 0 {
			found = differences[i]
		}
	}
	try(unitsThrough(found.Script.Units, found.lastStep()))
	for size := max(1, len(found.Script.Units)/2); size > 0; size /= 2 {
		for end := len(found.Script.Units); end > 0; end -= size {
			try(slices.Concat(found.Script.Units[:max(0, end-size)], found.Script.Units[end:]))
		}
	}
	for i := range found.Script.Units {
		for j := len(found.Script.Units[i]) - 1; j >= 0; j-- {
			if units := slices.Clone(found.Script.Units); units[i][j].Optional {
				units[i] = slices.Concat(units[i][:j], units[i][j+1:])
				try(units)
			}
		}
	}
	try(editSteps(found.Script.Units, func(step *Step) { step.Inline = false }))
	try(editSteps(found.Script.Units, func(step *Step) { step.Pipelined = false }))
	return found
}

func unitsThrough(units []Unit, step int) []Unit {
	for i, unit := range units {
		if step -= len(unit); step < 0 {
			return units[:i+1]
		}
	}
	return units
}

func editSteps(units []Unit, edit func(*Step)) []Unit {
	edited := make([]Unit, len(units))
	for i, unit := range units {
		edited[i] = slices.Clone(unit)
		for j := range unit {
			edit(&edited[i][j])
		}
	}
	return edited
}
