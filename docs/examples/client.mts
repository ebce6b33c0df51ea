// Commits to a table and completes its compaction job, through a client generated from the spec:
//
//   npm install openapi-fetch openapi-typescript typescript tsx
//   npx openapi-typescript "$WEIR_URL/openapi.yaml" -o weir.d.ts
//   npx tsx client.mts
import createClient from "openapi-fetch";
import type { components, paths } from "./weir.js";

type Schemas = components["schemas"];
type Reply<T> = { data?: T; error?: Schemas["Problem"]; response: Response };

declare const process: { env: Record<string, string | undefined> };

const { WEIR_URL, WEIR_TOKEN } = process.env;
const weir = createClient<paths>({ baseUrl: WEIR_URL, headers: WEIR_TOKEN ? { Authorization: `Bearer ${WEIR_TOKEN}` } : {} });

/** Sends a request until it has its last answer. The body stays the same, so a commit applies at most once. */
async function ask<T>(send: () => Promise<Reply<T>>): Promise<T> {
  for (;;) {
    const reply = await send().catch(() => undefined); // no answer: the outcome is unknown
    if (reply && ![202, 429, 502, 503, 504].includes(reply.response.status)) {
      if (!reply.response.ok) throw new Error(`${reply.error?.detail} (${reply.error?.code})`);
      return reply.data as T;
    }
    const seconds = Number(reply?.response.headers.get("Retry-After") ?? 1) + Math.random();
    await new Promise((resume) => setTimeout(resume, 1000 * seconds));
  }
}

// The files exist only in name, so the table has a size group that no real compactor serves.
const group = "typescript";
const table = `typescript-${Date.now()}`;
const params = { path: { table } };
const compaction = { minFiles: 3, groups: [{ name: group, maxBytes: 0 }] };
await ask(() => weir.PUT("/tables/{table}", { params, body: { compaction } }));

const add: Schemas["File"][] = ["a", "b", "c"].map((name) => ({ path: `${name}.parquet`, size: 5120, rows: 250 }));
const receipt = await ask(() => weir.POST("/tables/{table}/commits", { params, body: { id: "first", add } }));
console.log(`${receipt.status} ${add.length} files in version ${receipt.version}`);

let job: Schemas["Job"] | undefined;
while (!job) {
  [job] = (await ask(() => weir.GET("/jobs", { params: { query: { worker: "example", group, table } } }))).jobs;
}
const { id, token = "", inputs, outputPrefix } = job;
const outputs = [{ path: `${outputPrefix}0.parquet`, size: 12000, rows: inputs.reduce((sum, file) => sum + file.rows, 0) }];
const result = await ask(() => weir.POST("/jobs/{id}/complete", { params: { path: { id } }, body: { token, outputs } }));
console.log(`merged ${inputs.length} files in version ${result.version}`);

await ask(() => weir.DELETE("/tables/{table}", { params }));
