// A real OpenID Connect provider on loopback: `node provider.js RETURN_ADDRESS`. It prints its issuer.
// Its sign-in page asks for a subject, a name and groups, and believes them. The client `hasty` gets codes
// that last one second.
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const PAGE = `<!doctype html><title>Institute</title><form>
  <label>Subject <input name="subject"></label>
  <label>Name <input name="name"></label>
  <label>Groups <input name="groups"></label>
  <button>Go on</button><button name="cancel" value="yes">Cancel</button>
</form>`;
const SCOPES = "openid profile email";

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
const issuer = `http://127.0.0.1:${port}`;

/** @type {Map<string, object>} */
const people = new Map();
const provider = new Provider(issuer, {
  clients: ["moco", "hasty"].map((name) => ({
    client_id: name,
    client_secret: "a secret",
    redirect_uris: [process.argv[2]],
  })),
  claims: { profile: ["preferred_username", "groups"], email: ["email"] },
  // The same browser is asked again each time, so that it can be someone else.
  cookies: { keys: ["for tests"], long: { path: "/nowhere" } },
  features: { devInteractions: { enabled: false } },
  pkce: { required: () => true },
  clockTolerance: 0,
  ttl: { AuthorizationCode: (_context, _code, client) => (client.clientId === "hasty" ? 1 : 60) },
  findAccount: (_context, sub) => ({ accountId: sub, claims: () => ({ sub, ...people.get(sub) }) }),
});

/**
 * @param {import("node:http").IncomingMessage} request
 * @param {import("node:http").ServerResponse} response
 */
async function signIn(request, response) {
  const answers = new URL(request.url ?? "", issuer).searchParams;
  if (answers.has("cancel"))
    return provider.interactionFinished(request, response, { error: "access_denied" });
  const accountId = answers.get("subject");
  if (!accountId) return response.setHeader("Content-Type", "text/html").end(PAGE);

  const name = answers.get("name");
  const groups = answers.get("groups")?.split(" ");
  people.set(accountId, { preferred_username: name, email: `${name}@example.org`, groups });
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: String(params.client_id) });
  grant.addOIDCScope(SCOPES);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
}

const answer = provider.callback();
server.on("request", (request, response) => {
  const handler = request.url?.startsWith("/interaction/") ? signIn : answer;
  handler(request, response);
});
console.log(`Issuer: ${issuer}`);
