// Fulcio and Rekor for the tests, as Sigstore's own project mocks them, with their trusted root.

// @ts-types="@types/node"
import { createHash, generateKeyPairSync } from "node:crypto";
import { Buffer } from "node:buffer";
import { fulcioHandler, initializeCA, initializeCTLog, initializeTLog, rekorHandler } from "@sigstore/mock";

const port = Number(Deno.args[0]);
const url = `http://127.0.0.1:${port}`;
const keyPair = () => generateKeyPairSync("ec", { namedCurve: "P-256" });
const validFor = { start: "2020-01-01T00:00:00Z" };

const certificateLog = await initializeCTLog(keyPair());
const authority = await initializeCA(keyPair(), certificateLog);
const signatureLog = await initializeTLog(url, keyPair());
const handlers = [fulcioHandler(authority), rekorHandler(signatureLog)];

function trusted(key: Buffer) {
  return {
    baseUrl: url,
    hashAlgorithm: "SHA2_256",
    logId: { keyId: createHash("sha256").update(key).digest("base64") },
    publicKey: { rawBytes: key.toString("base64"), keyDetails: "PKIX_ECDSA_P256_SHA_256", validFor },
  };
}

const root = {
  mediaType: "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
  tlogs: [trusted(signatureLog.publicKey)],
  ctlogs: [trusted(certificateLog.publicKey)],
  certificateAuthorities: [{
    subject: { organization: "sigstore.mock", commonName: "sigstore" },
    uri: url,
    certChain: { certificates: [{ rawBytes: Buffer.from(authority.rootCertificate.buffer).toString("base64") }] },
    validFor,
  }],
};

Deno.serve({ hostname: "127.0.0.1", port }, async (request) => {
  const handler = handlers.find(({ path }) => path === new URL(request.url).pathname);
  if (!handler) return Response.json(root);
  // Fulcio takes the token in a header too, and the mock only in the body.
  const oidcIdentityToken = request.headers.get("authorization")?.replace("Bearer ", "");
  const body = { ...(oidcIdentityToken && { credentials: { oidcIdentityToken } }), ...await request.json() };
  const { statusCode, response, contentType } = await handler.fn(JSON.stringify(body));
  return new Response(response, { status: statusCode, headers: { "content-type": contentType ?? "text/plain" } });
});
