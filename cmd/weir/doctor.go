package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/server/doctor"
)

func doctorCommand() *cobra.Command {
	var config server.StoreConfig
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Try on your stores all that Weir assumes of them",
		Long: `Takes the flags or variables of weir serve, and says what each failure means and what to do. It migrates nothing, and
deletes the 16 MiB that it writes, so it is safe beside a running server.`,
		Example: "  . .weir/env && weir doctor",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			failures := 0
			err := doctor.Run(cmd.Context(), config, func(f doctor.Finding) {
				if f.Err == nil {
					cmd.Printf("ok    %s %s\n", f.Store, f.Check)
					return
				}
				mark := "note"
				if !f.Optional {
					mark = "FAIL"
					failures++
				}
				cmd.Printf("%s  %s %s\n      No: %s\n      %s\n", mark, f.Store, f.Check, printable(f.Err.Error()), f.Advice)
			})
			if err == nil && failures > 0 {
				return fmt.Errorf("%s failed", counted(failures, "check"))
			}
			return err
		},
	}
	storeFlags(cmd.Flags(), &config)
	return cmd
}
