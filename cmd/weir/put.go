package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/client/put"
	"github.com/weir/weir/storage/objects"
)

func putCommand() *cobra.Command {
	var (
		client      clientFlags
		s3          objects.Config
		options     put.Options
		partitionBy []string
	)
	cmd := &cobra.Command{
		Use:   "put TABLE PATH...",
		Short: "Put Parquet, CSV or JSON into a table",
		Long: `Checks every file, creates the table from them if it is missing or appends the columns that it lacks, then
uploads and commits them, 10,000 to a commit. Files keep their paths below the folder given, and col=value folders
become partitions. Hidden files and markers such as _SUCCESS are skipped. A file with narrower types than the table's,
or with something that a Delta reader trips over, is converted without loss.

CSV and JSON (.csv, .tsv, .json, .jsonl or .ndjson, also with .gz or .zst, or - for standard input) are turned into
Parquet in the temporary folder. The types of new columns are inferred from all rows. A Parquet file whose rows lie in
several partitions is split likewise. If such an input has only grown since it was put, only its new rows are added.
One that was changed in the middle is refused, and so are the same rows on standard input or from another folder, unless
--id says which load they are.

Of a Delta table, local or on S3, the live rows are copied. Other folders with a log of their own are refused.

It is safe to run again: it skips the rows that the table has, also after compaction, for as long as the table's log
remembers them (a week by default). Rows that were removed or reverted are loaded again.

Local files need only --url and --token, unless one is too large for one PUT (5 GB on Amazon S3): with the --s3-* flags
it goes in parts. An s3:// folder needs those flags too. Unless it is a Delta table, it is adopted in place: it becomes
the table's location, and nothing is copied or converted. Compaction then stays off until you give --compact.`,
		Example: `  weir put clicks clicks.csv --partition-by 'day(at)'
  zcat clicks.jsonl.gz | weir put clicks - --id clicks-2026-01-01
  weir put events ./parquet
  weir put events ./parquet/day=2026-01-01 ./parquet/day=2026-01-02
  weir put events s3://lake/events/ --s3-endpoint https://s3.us-east-1.amazonaws.com`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < 2 {
				return errors.New("give a table and at least one file or folder, as in: weir put events ./parquet")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			options.Table = args[0]
			options.Paths = args[1:]
			options.Stdin = cmd.InOrStdin()
			options.PartitionBy = splitList(partitionBy)
			options.Messages = cmd.ErrOrStderr()
			if s3.Endpoint != "" {
				if options.Objects, err = objects.Open(s3); err != nil {
					return err
				}
				defer options.Objects.Close()
			}
			if err := checkServer(cmd.Context(), client); err != nil {
				return err
			}
			options.Client, err = client.connect(reportRetries(func(cause error) { cmd.PrintErrln("Waiting for the server:", cause) }))
			if err != nil {
				return err
			}
			defer options.Client.Close()
			tuneCollector(mergingGrowth)
			result, err := put.Run(cmd.Context(), options)
			_, printErr := fmt.Fprint(cmd.OutOrStdout(), describePut(options.Table, options.Stage, result))
			if err != nil && cmd.Context().Err() != nil {
				return errors.New("interrupted: run the same command again to finish")
			}
			return errors.Join(err, printErr)
		},
	}
	flags := cmd.Flags()
	client.add(flags)
	s3Flags(flags, &s3, new(string))
	flags.Lookup("s3-bucket").Hidden = true
	flags.Lookup("s3-public-endpoint").Hidden = true
	flags.StringVar(&options.Stage, "stage", "", "add the files to this stage, out of readers' sight; it is opened if it is missing")
	flags.StringVar(&options.ID, "id", "", "a name for this load, which alone says whether it has happened (default: by each file's place and content)")
	flags.StringArrayVar(&partitionBy, "partition-by", nil, partitionByUsage)
	flags.StringVar(&options.Format, "format", "", "csv, json or parquet (default: by each file's name)")
	flags.StringVar(&options.Delimiter, "delimiter", "", "what parts the cells of CSV: one character, or tab (default: by the header)")
	flags.StringArrayVar(&options.Types, "type", nil, "a new column's type in place of the inferred one, as in zip=string; may be repeated")
	flags.BoolVar(&options.NoNewColumns, "no-new-columns", false, "refuse files with columns that the table lacks, instead of appending those")
	flags.BoolVar(&options.Compact, "compact", false, "compact an adopted folder; those who read it as plain files will then see rows twice")
	flags.IntVar(&options.Concurrency, "concurrency", 8, "files to check or upload at once")
	flags.StringVar(&options.TempDir, "temp-dir", "", "the folder for copies of files that must be converted (default: the system's)")
	return cmd
}

func describePut(table, stage string, result put.Result) string {
	var text strings.Builder
	if result.Created {
		fmt.Fprintf(&text, "Created the table %s.\n", table)
	}
	for _, column := range result.Inferred {
		fmt.Fprintf(&text, "  %s %s\n", printable(column.Name), printable(column.Type.String()))
	}
	if len(result.NewColumns) > 0 {
		fmt.Fprintf(&text, "Added columns: %s.\n", strings.Join(result.NewColumns, ", "))
	}
	if result.Rewritten > 0 {
		fmt.Fprintf(&text, "Converted %s to fit the table and its readers.\n", counted(result.Rewritten, "file"))
	}
	if result.Skipped > 0 {
		fmt.Fprintf(&text, "Skipped %s that the table already has.\n", counted(result.Skipped, "file"))
	}
	if result.Files > 0 && stage != "" {
		fmt.Fprintf(&text, "Staged %s (%s). Readers see them after: weir stage publish %s %s\n", counted(result.Files, "file"), counted(result.Rows, "row"), table, stage)
	} else if result.Files > 0 {
		fmt.Fprintf(&text, "Committed %s (%s, %s) to %s, version %d.\n",
			counted(result.Files, "file"), counted(result.Rows, "row"), formatBytes(result.Bytes), table, result.Version)
	}
	return text.String()
}
