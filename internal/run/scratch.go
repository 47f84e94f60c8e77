package run

import (
	"crypto/rand"
	"strings"
)

// Scratch is where an attempt keeps parts and spools. They are deleted when the run succeeds.
type Scratch struct {
	Store  Store
	Prefix string
}

// NewKey returns a key that no other attempt uses, so that two attempts never share an object.
func (s Scratch) NewKey() string { return s.Prefix + newToken() }

// newToken is in one letter case, for file systems that ignore it.
func newToken() string { return strings.ToLower(rand.Text()[:16]) }
