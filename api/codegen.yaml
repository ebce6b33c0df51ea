package: api
output: api.gen.go
generate:
  models: true
  chi-server: true
  client: true
output-options:
  name-normalizer: ToCamelCaseWithInitialisms
  response-type-suffix: Reply
