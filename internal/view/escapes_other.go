//go:build !windows

package view

import "os"

func takesEscapes(*os.File) bool { return true }
