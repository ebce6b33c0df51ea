package redis

import (
	"embed"
	"slices"

	goredis "github.com/redis/go-redis/v9"
)

//go:embed lua
var luaFiles embed.FS

// A full Redis refuses the writes of appendScript. It allows those of the others, or it could never empty.
const evenIfFull = "#!lua flags=allow-oom\n"

// attachScript is appendScript for an entry whose data Redis has taken already. A refusal would leave that behind.
var attachScript = queueScript(evenIfFull, "entries", "index", "append")

var (
	appendScript  = queueScript("", "entries", "index", "append")
	claimScript   = queueScript(evenIfFull, "entries", "life", "claim")
	removeScript  = queueScript(evenIfFull, "entries", "life", "remove")
	pendingScript = queueScript(evenIfFull, "entries", "index", "pending")
	renewScript   = queueScript(evenIfFull, "life", "renew")
	aliveScript   = queueScript(evenIfFull, "life", "alive")
	suspectScript = queueScript(evenIfFull, "life", "suspect")
	takeScript    = queueScript(evenIfFull, "take")
	closeScript   = queueScript(evenIfFull, "close")
	depthScript   = queueScript(evenIfFull, "depth")
)

// queueScript puts files between the start and the end that all scripts share.
func queueScript(flags string, files ...string) *goredis.Script {
	source := flags
	for _, name := range slices.Concat([]string{"queue"}, files, []string{"reply"}) {
		text, err := luaFiles.ReadFile("lua/" + name + ".lua")
		if err != nil {
			panic(err)
		}
		source += string(text)
	}
	return goredis.NewScript(source)
}
