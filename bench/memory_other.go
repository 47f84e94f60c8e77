//go:build !linux

package main

import "os"

// Memory is measured on Linux only.

func resetPeak() {}

func peakBytes(*os.ProcessState) int64 { return 0 }
