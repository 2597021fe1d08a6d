/** A certificate authority for one sandbox and one host, whose key cannot leave this process. */
import "reflect-metadata";
import { AsnConvert } from "@peculiar/asn1-schema";
import * as asn1 from "@peculiar/asn1-x509";
import * as x509 from "@peculiar/x509";
import { type HostPattern, isAddress } from "../../../lib/policy/host_patterns.ts";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const DAY_MS = 24 * 60 * 60 * 1000;
/** A wildcard lets a tool ask for any number of names. */
const MAX_LEAVES = 100;

const newKeys = (isExportable: boolean): Promise<CryptoKeyPair> =>
  crypto.subtle.generateKey(ALGORITHM, isExportable, ["sign", "verify"]);

const common = () => ({
  notBefore: new Date(Date.now() - DAY_MS),
  notAfter: new Date(Date.now() + 365 * DAY_MS),
  signingAlgorithm: ALGORITHM,
});

/** A kind of name that no constraint mentions is unconstrained, so each kind gets one. */
function constraintsFor(host: string): x509.Extension {
  const subtrees = (...names: Partial<asn1.GeneralName>[]): asn1.GeneralSubtrees =>
    new asn1.GeneralSubtrees(
      names.map((name) => new asn1.GeneralSubtree({ base: new asn1.GeneralName(name) })),
    );
  const constraints = new asn1.NameConstraints(
    isAddress(host)
      ? {
        permittedSubtrees: subtrees({ iPAddress: `${host}/${host.includes(":") ? 128 : 32}` }, {
          dNSName: "localhost",
        }),
      }
      : {
        permittedSubtrees: subtrees({ dNSName: host }),
        excludedSubtrees: subtrees({ iPAddress: "0.0.0.0/0" }, { iPAddress: "::/0" }),
      },
  );
  return new x509.Extension(asn1.id_ce_nameConstraints, true, AsnConvert.serialize(constraints));
}

export class Authority {
  readonly #leaves = new Map<string, Promise<Deno.TlsCertifiedKeyPem>>();

  private constructor(
    private readonly certificate: x509.X509Certificate,
    private readonly keys: CryptoKeyPair,
  ) {}

  static async create({ host }: HostPattern): Promise<Authority> {
    const keys = await newKeys(false);
    const certificate = await x509.X509CertificateGenerator.createSelfSigned({
      ...common(),
      name: `CN=Ollie sandbox ${crypto.randomUUID()}`,
      keys,
      extensions: [
        new x509.BasicConstraintsExtension(true, 0, true),
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
        await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
        constraintsFor(host),
      ],
    });
    return new Authority(certificate, keys);
  }

  get pem(): string {
    return this.certificate.toString("pem");
  }

  leafFor(host: string): Promise<Deno.TlsCertifiedKeyPem> {
    if (this.#leaves.size >= MAX_LEAVES) this.#leaves.clear();
    if (!this.#leaves.has(host)) this.#leaves.set(host, this.#issue(host));
    return this.#leaves.get(host)!;
  }

  async #issue(host: string): Promise<Deno.TlsCertifiedKeyPem> {
    const { publicKey, privateKey } = await newKeys(true);
    // Through any proxy, npm checks the certificate of a bare address against the name localhost.
    const names: x509.JsonGeneralName[] = isAddress(host)
      ? [{ type: "ip", value: host }, { type: "dns", value: "localhost" }]
      : [{ type: "dns", value: host }];
    const leaf = await x509.X509CertificateGenerator.create({
      ...common(),
      subject: "O=Ollie sandbox",
      issuer: this.certificate.subject,
      publicKey,
      signingKey: this.keys.privateKey,
      extensions: [
        new x509.BasicConstraintsExtension(false, undefined, true),
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
        new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
        new x509.SubjectAlternativeNameExtension(names),
        // Python 3.13 insists on it.
        await x509.AuthorityKeyIdentifierExtension.create(this.keys.publicKey),
      ],
    });
    const key = x509.PemConverter.encode(
      await crypto.subtle.exportKey("pkcs8", privateKey),
      "PRIVATE KEY",
    );
    return { cert: leaf.toString("pem"), key };
  }
}
