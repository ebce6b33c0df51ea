package main

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/api"
)

var tokenColumns = columns[api.TokenInfo]{
	[]string{"NAME", "ROLES"},
	func(token api.TokenInfo) []string {
		var roles []string
		for _, role := range token.Roles {
			roles = append(roles, role.Role+" of "+cmp.Or(strings.Join(role.Tables, ","), "all tables"))
		}
		return []string{token.Name, strings.Join(roles, "; ")}
	},
}

func whoamiCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "whoami", Short: "Show the name and the roles of your token", Example: "  weir whoami"}
	return onServer(cmd, func(ctx context.Context, conn *api.Conn, out *printer, _ []string) error {
		return tokenColumns.print(out, func(yield func(api.TokenInfo, error) bool) { yield(api.Value(conn.DescribeTokenWithResponse(ctx))) }, "")
	})
}
