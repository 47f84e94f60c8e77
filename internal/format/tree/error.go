package tree

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"tranche/internal/job"
)

// ErrShort says that the text ends in the middle of something. More text may complete it.
var ErrShort = errors.New("the text ends too early")

// SyntaxError is a mistake at an offset of the text that was being parsed.
type SyntaxError struct {
	Offset  int
	Message string
}

func (e *SyntaxError) Error() string { return e.Message }

// Errorf returns a *SyntaxError.
func Errorf(offset int, format string, args ...any) error {
	return &SyntaxError{offset, fmt.Sprintf(format, args...)}
}

// Unexpected is the error for finding something else than want at an offset, or ErrShort for finding nothing.
func Unexpected(text []byte, offset int, want string) error {
	if offset >= len(text) || !utf8.FullRune(text[offset:]) {
		return ErrShort
	}
	found, size := utf8.DecodeRune(text[offset:])
	if found == utf8.RuneError && size == 1 {
		return NotUTF8(offset)
	}
	return Errorf(offset, "expected %s but found %q", want, found)
}

// NotUTF8 is the error for bytes that are no text.
func NotUTF8(offset int) error {
	return Errorf(offset, "the text is not valid UTF-8: set encoding, such as `encoding: windows-1252`")
}

// TooDeep is the error for passing the nesting limit.
func TooDeep(offset, limit int) error {
	return Errorf(offset, "values are nested more than %d deep: raise limits.nesting", limit)
}

// MaxValues is the most values that a record may hold. Each takes far more memory than its text may.
func MaxValues(limits job.Limits) int { return max(limits.RecordBytes/16, 1<<20) }

// TooMany is the error for passing MaxValues.
func TooMany(offset, limit int) error {
	return Errorf(offset, "a record holds more than %d values: make its items the records, or raise limits.record_bytes, which allows one for every 16 bytes", limit)
}

// Locate adds the line to an error from parsing text, which starts on a line and has no more to come.
func Locate(err error, text []byte, line int64) error {
	var syntax *SyntaxError
	switch {
	case errors.As(err, &syntax):
		return fmt.Errorf("line %d: %w", line+Lines(text[:syntax.Offset]), err)
	case errors.Is(err, ErrShort):
		return fmt.Errorf("line %d: the document ends before it is complete: it may have been cut short", line+Lines(bytes.TrimRight(text, " \t\r\n")))
	}
	return err
}

// Lines counts the line breaks in text.
func Lines(text []byte) int64 { return int64(bytes.Count(text, []byte{'\n'})) }
