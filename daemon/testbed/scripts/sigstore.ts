// Fulcio and Rekor for the tests, as Sigstore's own project mocks them, with their trusted root.

// @ts-types="@types/node"
import { createHash, generateKeyPairSync } from "node:crypto";
import { Buffer } from "node:buffer";
import { fulcioHandler, initializeCA, initializeCTLog, initializeTLog } from "@sigstore/mock";

const port = Number(Deno.args[0]);
const url = `http://127.0.0.1:${port}`;
const keyPair = () => generateKeyPairSync("ec", { namedCurve: "P-256" });
const validFor = { start: "2020-01-01T00:00:00Z" };

const certificateLog = await initializeCTLog(keyPair());
const authority = await initializeCA(keyPair(), certificateLog);
const signatureLog = await initializeTLog(url, keyPair());
const fulcio = fulcioHandler(authority);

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

/** The chain for a public key. The mock wants the token in the body, and cosign sends it as a header. */
async function certify(request: Request, content: string): Promise<string> {
  const credentials = { oidcIdentityToken: request.headers.get("authorization")?.replace("Bearer ", "") };
  const { response } = await fulcio.fn(JSON.stringify({ credentials, publicKeyRequest: { publicKey: { content } } }));
  return String(response);
}

interface Entry {
  spec: { proposedContent?: { envelope: string; verifiers: string[] } };
}

/** Rekor keeps the hashes of an envelope in its place, and the mock would keep what it is given. */
function stored(entry: Entry): object {
  if (!entry.spec.proposedContent) return entry;
  const { envelope, verifiers: [verifier] } = entry.spec.proposedContent;
  const { payload, signatures: [{ sig }] } = JSON.parse(envelope);
  const hash = (data: string | Buffer) => ({ algorithm: "sha256", value: createHash("sha256").update(data).digest("hex") });
  const payloadHash = hash(Buffer.from(payload, "base64"));
  return { ...entry, spec: { envelopeHash: hash(envelope), payloadHash, signatures: [{ signature: sig, verifier }] } };
}

Deno.serve({ hostname: "127.0.0.1", port }, async (request) => {
  switch (new URL(request.url).pathname) {
    case fulcio.path:
      return new Response(await certify(request, (await request.json()).publicKeyRequest.publicKey.content));
    // For the older format, cosign uses the first version of the API, which the mock lacks.
    case "/api/v1/signingCert": {
      const answer = JSON.parse(await certify(request, atob((await request.json()).publicKey.content)));
      return new Response(answer.signedCertificateEmbeddedSct.chain.certificates.join("\n"), { status: 201 });
    }
    case "/api/v1/log/entries": {
      const entries = await signatureLog.log(stored(await request.json()));
      const headers = { etag: Object.keys(entries)[0], "cache-control": "no-transform" };
      return Response.json(entries, { status: 201, headers });
    }
    default:
      return Response.json(root);
  }
});
