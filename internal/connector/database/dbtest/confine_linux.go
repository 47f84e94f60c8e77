package dbtest

import (
	"os"
	"os/exec"
	"syscall"
)

// confine ends a server with this process. As servers refuse to run as root, it then gives them and their folder to nobody.
func confine(cmd *exec.Cmd, dir string) error {
	const nobody = 65534
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		return nil
	}
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	return os.Chown(dir, nobody, nobody)
}
