package format

// Lined is a Decoder whose records end at line ends, and whose positions have no State.
// Its files can be scanned from the middle, since few things can be true at a line's start.
type Lined interface {
	// Lines returns the byte that ends a line. If a record can go on past one, opening is a text
	// that leaves a Scanner as it would be there.
	Lines(layout Layout) (newline byte, opening []byte, err error)
}
