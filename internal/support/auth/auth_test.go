package auth

import (
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for file, fault := range map[string]string{
		"writer hush\n": "", "\xef\xbb\xbfWRITER\thush \r\n\r\n": "", "# all\rwriter\u00a0hush # ours\r": "",
		"\xff\xfew\x00": "UTF-16", "": "empty", "hush": "line 1", "\nhush writer": "line 2", "writer hush hush": "line 1",
		`writer "hush"`: "quotes", "writer hush\u200b": "ASCII",
	} {
		grants, err := parse([]byte(file))
		if err != nil {
			if fault == "" || !strings.Contains(err.Error(), fault) || strings.Contains(err.Error(), "hush") {
				t.Errorf("%q: %v", file, err)
			}
			continue
		}
		var tokens Tokens
		tokens.grants.Store(&grants)
		if fault != "" || tokens.Access("hush").Roles() != Known|Reader|Sender|Writer || tokens.Access("hus").Roles() != Anyone || tokens.Access("").Roles() != Anyone {
			t.Errorf("%q gives the roles %b", file, tokens.Access("hush").Roles())
		}
	}
}
