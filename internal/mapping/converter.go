package mapping

import (
	"errors"
	"time"

	"tranche/internal/record"
)

// Converter converts single values as a declared type does, for one goroutine.
type Converter struct{ frame frame }

// NewConverter returns a converter for a job's zone.
func NewConverter(zone *time.Location) *Converter { return &Converter{frame{clock: newClock(zone)}} }

// Zone is the job's zone.
func (c *Converter) Zone() *time.Location { return c.frame.clock.zone }

// Convert gives a value as a number, a bool, a date or a timestamp, or as null if it is blank.
func (c *Converter) Convert(v record.Value, kind record.Kind) (record.Value, error) {
	c.frame.arena.Reset()
	return c.result(conversionTo(kind)(&c.frame, v, null))
}

// Place returns the instant at which the job's wall clock shows what a timestamp does in UTC.
func (c *Converter) Place(wall record.Value) (record.Value, error) {
	m := c.frame.wallClock(wall)
	m.zoned = false
	return c.result(c.frame.timestampOf(m, wall, c.frame.clock))
}

func (c *Converter) result(v value) (value, error) {
	if problem := c.frame.problem; c.frame.recovered() {
		return null, errors.New(problem)
	}
	return v, nil
}
