package doctor_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/server/doctor"
	"github.com/weir/weir/internal/test/weirtest"
)

func TestMain(m *testing.M) { weirtest.MainDurable(m) }

func failures(t *testing.T, config server.StoreConfig) (failed []string) {
	weirtest.Must(t, doctor.Run(t.Context(), config, func(f doctor.Finding) {
		if f.Err != nil && !f.Optional {
			failed = append(failed, f.Store+" "+f.Check)
		}
	}))
	return failed
}

func TestSoundStoresPassAndAreLeftAsTheyWere(t *testing.T) {
	env := weirtest.New(t)
	weirtest.Equal(t, "failures", failures(t, env.Config.StoreConfig), nil)
	for object, err := range env.Stores.Objects.List(t.Context(), env.Stores.Own("_weir/doctor/"), "") {
		t.Errorf("%s is left: %v", object.Key, err)
	}
}

func TestEachFaultOfTheObjectStoreIsNamed(t *testing.T) {
	env := weirtest.New(t)
	for want, refuses := range map[string]func(*http.Request) bool{
		"S3 stores an object":         func(r *http.Request) bool { return r.Method == http.MethodPut },
		"S3 takes an object in parts": func(r *http.Request) bool { return r.URL.Query().Has("uploads") },
		"S3 takes a signed URL once":  func(r *http.Request) bool { return r.URL.Query().Has("X-Amz-Signature") },
		"S3 deletes":                  func(r *http.Request) bool { return r.URL.Query().Has("delete") || r.Method == http.MethodDelete },
	} {
		config := env.Config.StoreConfig
		config.S3.PublicEndpoint = ""
		config.S3.Endpoint = env.FrontS3(func(w http.ResponseWriter, r *http.Request) bool {
			return refuses(r) && weirtest.RefuseS3(w, http.StatusForbidden, "AccessDenied", "no")
		})
		weirtest.Equal(t, "failures", failures(t, config), []string{want})
	}
}

func TestAStoreThatIsDownFailsOnce(t *testing.T) {
	env := weirtest.NewAlone(t)
	weirtest.Must(t, env.Stack.Redis.Kill())
	env.Exec(`ALTER SYSTEM SET autovacuum = off`)
	env.Exec(`SELECT pg_reload_conf()`)
	weirtest.Eventually(t, "both are found", func() bool {
		found := failures(t, env.Config.StoreConfig)
		return slices.Contains(found, "Postgres vacuums by itself") && found[len(found)-1] == "Redis answers"
	})
}

func TestKeysThatReachTooFarAreAFailure(t *testing.T) {
	env := weirtest.New(t)
	config := env.Config.StoreConfig
	config.S3.Endpoint = env.FrontS3(func(_ http.ResponseWriter, r *http.Request) bool {
		return r.Method == http.MethodPut && r.Header.Get("X-Amz-Security-Token") != ""
	})
	weirtest.Equal(t, "failures", failures(t, config), []string{"S3 gives no keys that reach further"})
}
