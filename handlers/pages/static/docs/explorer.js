import { authorization } from "/ui/token.js";

SwaggerUIBundle({
  url: "/openapi.yaml",
  dom_id: "#explorer",
  deepLinking: true,
  defaultModelsExpandDepth: 0,
  // This shows each operation's x-role.
  showExtensions: true,
  // The default sends the spec's address to an outside validator.
  validatorUrl: null,
  // The curl command that it shows would have the token.
  showMutatedRequest: false,
  // What was given under Authorize wins over the tab's token.
  requestInterceptor: (request) => Object.assign(request, { headers: { ...authorization(), ...request.headers } }),
});
