SwaggerUIBundle({
  url: "/openapi.yaml",
  dom_id: "#explorer",
  deepLinking: true,
  defaultModelsExpandDepth: 0,
  // This shows each operation's x-role.
  showExtensions: true,
  // The default sends the spec's address to an outside validator.
  validatorUrl: null,
});
