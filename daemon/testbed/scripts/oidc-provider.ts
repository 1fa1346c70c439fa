// A real OpenID provider for the tests. Its sign-in page asks for a name and no password.
// A user called `shop+release` is in the groups `shop` and `release`.

// @ts-types="@types/node"
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
// @ts-types="@types/oidc-provider"
import Provider from "oidc-provider";

const [port, callback, secret] = Deno.args;
const CLIENT = "lockstep";

function claimsOf(user: string) {
  return { sub: user, email: `${user}@example.com`, email_verified: true, groups: user.split("+") };
}

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: CLIENT, client_secret: secret, redirect_uris: [callback] }],
  claims: { email: ["email", "email_verified"], groups: ["groups"], profile: ["name"] },
  features: { devInteractions: { enabled: false } },
  pkce: { required: () => true },
  findAccount: (_, user) => ({ accountId: user, claims: () => claimsOf(user) }),
});

async function signIn(user: string, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const { params } = await provider.interactionDetails(request, response);
  if (user === "stranger") {
    const refusal = { error: "access_denied", error_description: "not assigned to this client" };
    return provider.interactionFinished(request, response, refusal);
  }
  const grant = new provider.Grant({ accountId: user, clientId: CLIENT });
  grant.addOIDCScope(String(params.scope));
  const result = { login: { accountId: user }, consent: { grantId: await grant.save() } };
  return provider.interactionFinished(request, response, result);
}

/** What a command-line helper would get for its user. */
async function idToken(user: string): Promise<string> {
  const token = new provider.IdToken({}, { client: await provider.Client.find(CLIENT) });
  for (const [name, value] of Object.entries(claimsOf(user))) token.set(name, value);
  return token.issue({ use: "idtoken" });
}

const standard = provider.callback();
createServer(async (request, response) => {
  const { pathname, searchParams } = new URL(request.url ?? "/", provider.issuer);
  const user = searchParams.get("user");
  if (pathname === "/id-token") return response.end(await idToken(user ?? ""));
  if (!pathname.startsWith("/interaction/")) return standard(request, response);
  if (user) return signIn(user, request, response);
  response.setHeader("content-type", "text/html");
  return response.end('<link rel="icon" href="data:,"><form><input id="user" name="user" autofocus></form>');
}).listen(Number(port), "127.0.0.1");
