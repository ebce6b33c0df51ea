package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// confirmation asks before data is lost, but only on a terminal.
type confirmation struct {
	cmd *cobra.Command
	yes bool
}

func needsConfirmation(cmd *cobra.Command) *confirmation {
	c := &confirmation{cmd: cmd}
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask first")
	return c
}

func (c *confirmation) wanted() bool { return !c.yes && term.IsTerminal(int(os.Stdin.Fd())) }

func (c *confirmation) ask(format string, args ...any) error {
	if !c.wanted() {
		return nil
	}
	c.cmd.PrintErrf(format+" [y/N] ", args...)
	var answer string
	_, _ = fmt.Fscanln(c.cmd.InOrStdin(), &answer) // no answer is a no
	if !slices.Contains([]string{"y", "yes"}, strings.ToLower(answer)) {
		return errors.New("nothing was changed")
	}
	return nil
}
