package iceberg

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/weir/weir/handlers/web"
	"github.com/weir/weir/internal/model/fault"
	"github.com/weir/weir/internal/model/ident"
	"github.com/weir/weir/internal/model/table"
	"github.com/weir/weir/internal/source/restcatalog"
)

// This file tells clients how to reach the object store.

const delegationHeader, vendedKeys = "X-Iceberg-Access-Delegation", "vended-credentials"

// defaults have Java's library ask for keys, as the other clients do by themselves. Old releases of it cannot renew them.
func (a *api) defaults(c *web.Call) map[string]string {
	config := a.storeConfig()
	var major, minor int
	_, err := fmt.Sscanf(c.Request.Header.Get("X-Client-Version"), "Apache Iceberg %d.%d", &major, &minor)
	if err == nil && (major > 1 || minor >= 10) {
		config["header."+delegationHeader] = vendedKeys
	}
	return config
}

func (a *api) storeConfig() map[string]string {
	return map[string]string{
		"s3.endpoint": a.catalog.StoreEndpoint, "s3.path-style-access": "true",
		"s3.region": a.catalog.StoreRegion, "client.region": a.catalog.StoreRegion,
	}
}

func wantsKeys(c *web.Call) bool {
	return strings.Contains(c.Request.Header.Get(delegationHeader), vendedKeys)
}

// readsDefaults is true of Iceberg's Java and Python libraries. A table's config would override their users' own endpoint.
func readsDefaults(c *web.Call) bool {
	version := c.Request.Header.Get("X-Client-Version")
	return strings.HasPrefix(version, "Apache Iceberg") || strings.HasPrefix(c.Request.UserAgent(), "PyIceberg")
}

// tableConfig has keys for a client that asks for them. If the store has no STS, the client's own must do.
func (a *api) tableConfig(c *web.Call, loaded restcatalog.Loaded) (map[string]string, error) {
	config, t := map[string]string{}, loaded.Table
	if !wantsKeys(c) {
		return config, nil
	}
	keys, err := a.keysConfig(c, t)
	if fault.Is(err, fault.NotSupported) {
		return config, nil
	}
	if err != nil {
		return nil, err
	}
	if !readsDefaults(c) {
		config = a.storeConfig()
	}
	maps.Copy(config, keys)
	config["s3.delete-enabled"] = "false" // the keys cannot
	// Hadoop's FileIO would pass over these keys, and could delete with its own.
	config["io-impl"] = "org.apache.iceberg.aws.s3.S3FileIO"
	if loaded.Location != "" { // else the table is only staged
		namespace, base := ident.SplitName(t.Name)
		config["client.refresh-credentials-endpoint"] = "v1/namespaces/" + namespace + "/tables/" + base + "/credentials"
	}
	return config, nil
}

func (a *api) keysConfig(c *web.Call, t *table.Table) (map[string]string, error) {
	keys, err := a.catalog.Keys.For(c.Ctx, t, c.Access)
	if err != nil {
		return nil, err
	}
	c.Writer.Header().Set("Cache-Control", "no-store")
	return map[string]string{
		"s3.access-key-id": keys.AccessKeyID, "s3.secret-access-key": keys.SecretAccessKey, "s3.session-token": keys.SessionToken,
		"s3.session-token-expires-at-ms": strconv.FormatInt(keys.ExpiresAt.UnixMilli(), 10),
	}, nil
}

// loadCredentials renews the keys of a job that outlives them.
func (a *api) loadCredentials(c *web.Call) error {
	t, err := a.catalog.Table(c.Ctx, tableName(c))
	if err != nil {
		return err
	}
	config, err := a.keysConfig(c, t)
	if err != nil {
		return err
	}
	type credential struct {
		Prefix string            `json:"prefix"`
		Config map[string]string `json:"config"`
	}
	return reply(c, map[string][]credential{"storage-credentials": {{Prefix: t.Location.String(), Config: config}}})
}
