package job

import "fmt"

// Error is a mistake in a job or in how it was started. The command exits with 2.
type Error struct {
	Line    int // 0 if unknown
	Message string
}

// Errorf returns an *Error for a line of the job file.
func Errorf(line int, format string, args ...any) error {
	return &Error{Line: line, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Message
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Message)
}
