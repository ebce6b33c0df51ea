-- A table named n.t is in the namespace n. The namespace default has a row only once it has properties.
CREATE TABLE IF NOT EXISTS namespaces (
    name       text COLLATE "C" PRIMARY KEY,
    properties json NOT NULL DEFAULT '{}'
);
