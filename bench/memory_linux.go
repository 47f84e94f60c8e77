package main

import (
	"os"
	"runtime/debug"
	"syscall"
)

// resetPeak lowers this process's own peak memory, which Linux counts into that of its next child.
func resetPeak() {
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)
}

func peakBytes(state *os.ProcessState) int64 { return state.SysUsage().(*syscall.Rusage).Maxrss << 10 }
