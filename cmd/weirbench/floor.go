package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/dev/localstack"
	"github.com/weir/weir/internal/model/strictjson"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/model/txlog"
)

// floorCommand serves the floor: what HTTP and JSON alone cost. It is a process of its own, as Weir is.
func floorCommand() *cobra.Command {
	return &cobra.Command{
		Use: "serve-floor ADDRESS", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			routes := http.NewServeMux()
			routes.HandleFunc("POST /tables/{table}/commits", parseAndForget)
			return http.ListenAndServe(args[0], routes)
		},
	}
}

// floorDigest makes the floor's receipts as long as Weir's.
var floorDigest = strings.Repeat("0", 64)

func parseAndForget(w http.ResponseWriter, r *http.Request) {
	var draft txlog.Draft
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, table.MaxBodyBytes))
	if err == nil {
		err = strictjson.Decode(body, "", &draft)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	receipt := txlog.Receipt{Table: r.PathValue("table"), ID: draft.ID, Digest: floorDigest, Status: txlog.Committed, Version: 1}
	_ = json.MarshalWrite(w, &receipt) // the client reports a broken reply
}

func (b *bench) floor(ctx context.Context) (sample, error) {
	self, err := os.Executable()
	if err != nil {
		return sample{}, err
	}
	addr, err := localstack.FreeAddr()
	if err != nil {
		return sample{}, err
	}
	process, err := b.rig.Run(ctx, localstack.Command{Path: self, Args: []string{"serve-floor", addr}, Addr: addr})
	if err != nil {
		return sample{}, err
	}
	result, err := b.run(ctx, process, b.plan(manyClients))
	return sampleOf(result), errors.Join(err, process.Kill())
}
