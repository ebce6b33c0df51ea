"""Reaches Weir's catalog with PyIceberg. pyproc's serve.py follows it, and fills in storage."""

from pyiceberg.catalog.rest import RestCatalog

storage = {}


def connect(url, **properties):
    store = {"s3.endpoint": storage["aws_endpoint_url"], "s3.region": storage["aws_region"]}
    keys = {"s3.access-key-id": storage["aws_access_key_id"], "s3.secret-access-key": storage["aws_secret_access_key"]}
    return RestCatalog("weir", uri=url + "/iceberg", **(store | keys | properties))


def read_ids(url, name, condition=""):
    table = connect(url).load_table(name if "." in name else f"default.{name}")
    return sorted(table.scan(condition or "true").to_arrow()["id"].to_pylist())
