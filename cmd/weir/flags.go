package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weir/weir/api"
	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/storage/objects"
)

// readVariables gives each flag that was not set the value of its variable.
func readVariables(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "WEIR_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := strings.TrimSpace(os.Getenv(name))
		// --yes has no variable, which would silently confirm every later command too.
		if value != "" && flag.Name != "yes" && !flag.Changed && flags.Set(flag.Name, value) != nil {
			err = errors.Join(err, fmt.Errorf("%s is not a valid %s", name, flag.Value.Type()))
		}
	})
	return err
}

func setUpLog(cmd *cobra.Command) error {
	var level slog.Level
	if level.UnmarshalText([]byte(cmd.Flag("log-level").Value.String())) != nil {
		return errors.New("--log-level must be debug, info, warn or error")
	}
	options := &slog.HandlerOptions{Level: level}
	switch cmd.Flag("log-format").Value.String() {
	case "text":
		slog.SetDefault(slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options)))
	case "json":
		slog.SetDefault(slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options)))
	default:
		return errors.New("--log-format must be text or json")
	}
	return nil
}

// seconds is a flag for a span of time: a number of seconds, as everywhere in Weir, or a duration such as 1h.
type seconds struct{ into *time.Duration }

func (s seconds) Type() string   { return "seconds" }
func (s seconds) String() string { return strconv.FormatFloat(s.into.Seconds(), 'f', -1, 64) }

func (s seconds) Set(text string) (err error) {
	_, err = strconv.ParseFloat(text, 64)
	if err == nil {
		text += "s" // a bare number
	}
	*s.into, err = time.ParseDuration(text)
	return err
}

// clientFlags say how to reach a server.
type clientFlags struct{ url, token string }

func (f *clientFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.url, "url", "http://"+server.Defaults().Listen, "the server")
	flags.StringVar(&f.token, "token", "", "a token from the server's tokens file")
}

func (f *clientFlags) connect(options ...api.Option) (*api.Conn, error) {
	return api.Connect(f.url, append([]api.Option{api.WithToken(f.token)}, options...)...)
}

// s3Flags say how to reach the object store.
func s3Flags(flags *pflag.FlagSet, config *objects.Config, bucket *string) {
	defaults := server.Defaults()
	flags.StringVar(&config.Endpoint, "s3-endpoint", "", "the object store's URL, such as https://s3.us-east-1.amazonaws.com")
	flags.StringVar(&config.PublicEndpoint, "s3-public-endpoint", "", "the object store's URL as clients see it, for presigned uploads")
	flags.StringVar(&config.Region, "s3-region", defaults.S3.Region, "the object store's region; an Amazon endpoint's own replaces the default")
	flags.StringVar(bucket, "s3-bucket", defaults.Bucket, "the bucket for Weir's own objects and for tables without a location")
	flags.StringVar(&config.AccessKey, "s3-access-key", "", "without it, the AWS variables, credentials file and instance role are tried")
	flags.StringVar(&config.SecretKey, "s3-secret-key", "", "the secret of --s3-access-key")
}

func storeFlags(flags *pflag.FlagSet, config *server.StoreConfig) {
	flags.StringVar(&config.PostgresURL, "postgres-url", "", "postgres://user:password@host:5432/database")
	flags.StringVar(&config.RedisURL, "redis-url", "", "redis://, rediss://, redis+cluster:// or redis+sentinel://")
	s3Flags(flags, &config.S3, &config.Bucket)
}

// needs takes exactly the named arguments.
func needs(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != len(names) {
			return fmt.Errorf("%s takes %s; see %[1]s --help", cmd.CommandPath(), strings.Join(names, " and "))
		}
		return nil
	}
}
