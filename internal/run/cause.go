package run

import "errors"

// Cause sorts a failure by what the user should do next. The zero Cause means: fix it and resume.
type Cause string

// The causes that a resume alone does not help with.
const (
	// SourceAtFault is a source that has changed or is malformed, or totals that are not as expected.
	SourceAtFault  Cause = "source"
	TooManyRejects Cause = "rejects"
)

type causedError struct {
	error
	cause Cause
}

func (c causedError) Unwrap() error { return c.error }

// Because gives an error its cause.
func Because(cause Cause, err error) error {
	if err == nil {
		return nil
	}
	return causedError{err, cause}
}

func causeOf(err error) Cause {
	if errors.Is(err, ErrChanged) {
		return SourceAtFault
	}
	caused, _ := errors.AsType[causedError](err)
	return caused.cause
}
