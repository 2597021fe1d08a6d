/** Recognises credentials, in a setting's text and by a file's name. Both err towards a match. */

const SIGNS = [
  // A login in a URL, and a URL's query, where signed links keep their token.
  /:\/\/[^\s/]*@/,
  /:\/\/\S*\?\S*=/,
  /\s(-u\s*|--user[\s=])\S+:\S/,
  // A long run of letters and digits, as registries put in a URL's path.
  /(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{16,}/i,
  /authorization|bearer|passw(or)?d|token|secret|_auth|api.?key/i,
];

export const mayHoldCredential = (text: string): boolean => SIGNS.some((sign) => sign.test(text));

const below = (folder: string, names: string): string[] =>
  names.split(" ").map((name) => `${folder}/${name}`);

/** Where programs keep logins, keys, cookies and histories, below the home folder. */
export const CREDENTIAL_PLACES: readonly string[] = [
  ...".ssh .gnupg .aws .azure .kube .docker .oci .mozilla .thunderbird .pki".split(" "),
  ...".password-store .vault-token .terraform.d .pulumi .claude .claude.json .codex".split(" "),
  ...".gitconfig .m2/settings.xml .m2/settings-security.xml .gradle/gradle.properties".split(" "),
  ...".bashrc .bash_profile .profile .zshrc .zshenv .zprofile .yarnrc.yml .bundle".split(" "),
  // Too many programs keep a token in these for any list of them to be complete.
  ...[".config", ".local/state", ".var", "snap", "Library"],
  ...below(".local/share", "keyrings kwalletd containers uv/credentials"),
  ...below(".cache", "huggingface/token huggingface/stored_tokens"),
];

const CREDENTIAL_NAMES = new RegExp(
  "^(\\.env(?!.*\\.(example|sample|template|dist)$)(\\..*|rc)?|[._]?netrc|\\.?npmrc|\\.?pypirc|" +
    "\\.?pgpass|\\.my\\.cnf|\\.?git-credentials|\\.s3cfg|\\..*[_.]history|id_(rsa|dsa|ecdsa|ed25519).*|" +
    "\\.?(credentials|secrets?|auth|token)(\\.(json|toml|ya?ml|txt|ini))?|kubeconfig|shadow|" +
    ".*\\.(env|pem|key|p12|pfx|jks|keystore|kdbx|ovpn|tfstate|tfvars))$",
  "i",
);

export const isCredentialName = (name: string): boolean => CREDENTIAL_NAMES.test(name);
