package file

// ForgetStandardInput lets a test stand for a new process.
func ForgetStandardInput() { standardInput = &stdin{copied: make(chan struct{})} }
