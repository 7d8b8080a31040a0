// Signing policies, and both ends of a request to a CA minion.
import { join } from 'node:path';
import { ArgumentError, type Context, defineMemo, ExecutionError, peerOf } from '@brine/sdk';
import { Dict, isDict, str, truthy, type Value } from '@brine/value';
import { matchesGlob } from '@brine/value/glob';
import { replaceFile } from '../shared/fs/write.ts';
import { loadCertificate, loadCsr } from './documents.ts';
import { digestOf, draftCertificate, given, keyFrom, namedPublicKey, signCertificate, textOf } from './drafts.ts';
import { integerOf, merged, toDer, toPem } from './encoding.ts';
import { CERTIFICATE_EXTENSIONS } from './extensions.ts';
import { fieldsOf, NAME_FIELDS } from './names.ts';

const WAIT_SECONDS = 30;
/** The names of Salt's older module. */
const OLD_NAMES = new Map<Value, string>(
  Object.entries({
    algorithm: 'digest',
    commonName: 'CN',
    localityName: 'L',
    stateOrProvinceName: 'ST',
    organizationName: 'O',
    organizationUnitName: 'OU',
    givenName: 'GN',
    surname: 'SN',
    Email: 'MAIL',
    emailAddress: 'MAIL',
    serialNumber: 'SERIALNUMBER',
    'X509v3 Basic Constraints': 'basicConstraints',
    'X509v3 Key Usage': 'keyUsage',
    'X509v3 Extended Key Usage': 'extendedKeyUsage',
    'X509v3 Subject Key Identifier': 'subjectKeyIdentifier',
    'X509v3 Authority Key Identifier': 'authorityKeyIdentifier',
    'X509v3 Issuer Alternative Name': 'issuerAltName',
    'X509v3 Subject Alternative Name': 'subjectAltName',
    'X509v3 CRL Distribution Points': 'crlDistributionPoints',
    'X509v3 Certificate Policies': 'certificatePolicies',
    'X509v3 Policy Constraints': 'policyConstraints',
    'X509v3 Inhibit Any Policy': 'inhibitAnyPolicy',
    'X509v3 Name Constraints': 'nameConstraints',
    'Authority Information Access': 'authorityInfoAccess',
    'OCSP No Check': 'noCheck',
    'TLS Feature': 'tlsfeature',
  }),
);
/** All that a minion may ask of a CA. Which key signs, and what is read or written there, is for the policy to say. */
const REQUESTABLE = new Set<Value>([
  ...NAME_FIELDS.keys(),
  ...CERTIFICATE_EXTENSIONS,
  ...['subject', 'public_key', 'csr', 'digest', 'serial_number', 'not_before', 'not_after', 'days_valid'],
]);

export const withCurrentNames = (settings: Dict): Dict =>
  new Dict(Array.from(settings, ([name, value]) => [OLD_NAMES.get(name) ?? name, value]));
const requestable = (settings: Dict): Dict => new Dict([...settings].filter(([name]) => REQUESTABLE.has(name)));

async function localPolicy(context: Context, name: string): Promise<Dict> {
  const sources = [await context.pillar(), context.opts];
  const found = sources.map((source) => merged(source.get('x509_signing_policies')).get(name)).find(truthy);
  if (!found) throw new ExecutionError(`The signing_policy '${name}' is not in x509_signing_policies of ${context.id}`);
  return withCurrentNames(merged(found));
}

async function askAuthority(context: Context, server: string, args: Value[]): Promise<Value> {
  const answers = await context.call('publish.publish', [server, 'x509.sign_remote_certificate', args], {
    timeout: WAIT_SECONDS,
  });
  const [answer] = merged(answers).values();
  if (answer === undefined) {
    throw new ExecutionError(
      `The ca_server ${server} did not respond. It must be up, and the master's peer option must allow x509.sign_remote_certificate`,
    );
  }
  if (!isDict(answer)) throw new ExecutionError(`The ca_server ${server} failed: ${str(answer)}`);
  const errors = [answer.get('errors') ?? []].flat();
  if (errors.length > 0) throw new ExecutionError(['ca_server reported errors:', ...errors.map(str)].join('\n'));
  return answer.get('data') ?? null;
}

const remotePolicies = defineMemo(() => new Map<string, Dict>());

export async function signingPolicy(context: Context, name?: string, server?: string): Promise<Dict> {
  if (server && !name) throw new ArgumentError('With ca_server, signing_policy must be given too');
  if (!name) return new Dict();
  if (!server) return localPolicy(context, name);
  const known = remotePolicies.get(context);
  const key = `${server}\n${name}`;
  const policy =
    known.get(key) ?? withCurrentNames(merged(await askAuthority(context, server, [name, new Dict(), true])));
  const issuer = policy.get('signing_cert');
  if (issuer instanceof Uint8Array) policy.set('signing_cert', toPem('CERTIFICATE', Buffer.from(issuer)));
  known.set(key, policy);
  return policy.copy();
}

/** What the policy says wins. A subject is merged with the policy's where both are mappings, or both lists. */
export function underPolicy(settings: Dict, policy: Dict): Dict {
  const result = new Dict([...settings, ...policy]);
  const [asked, fixed] = [settings.get('subject'), policy.get('subject')];
  if ([...NAME_FIELDS.keys()].some((field) => policy.has(field))) result.set('subject', fixed ?? null);
  else if (isDict(asked) && isDict(fixed)) result.set('subject', new Dict([...asked, ...fixed]));
  else if (Array.isArray(asked) && Array.isArray(fixed)) result.set('subject', [...fixed, ...asked]);
  // An end date would otherwise get round the policy's limit.
  if (policy.has('days_valid') && !policy.has('not_after')) result.delete('not_after');
  return result;
}

async function issueHere(context: Context, settings: Dict): Promise<Buffer> {
  const key = await keyFrom(settings, 'signing_private_key');
  if (!key) throw new ArgumentError('A certificate needs signing_private_key, or else ca_server');
  const { body } = await draftCertificate(settings, key);
  const der = signCertificate(body, key, digestOf(settings));
  const folder = textOf(settings, 'copypath');
  if (folder) {
    const name = given(settings, 'prepend_cn') && textOf(fieldsOf(body.subject), 'CN');
    const file = `${name ? `${name.replace(/[/\0]/g, '_')}-` : ''}${integerOf(body.serialNumber).toString(16)}.crt`;
    await replaceFile(context, join(folder, file), toPem('CERTIFICATE', der), { mode: 0o600 });
  }
  return der;
}

/** Signs here, or has `ca_server` sign. A private key never leaves this machine. */
export async function issueCertificate(context: Context, settings: Dict): Promise<Buffer> {
  const [name, server] = [textOf(settings, 'signing_policy'), textOf(settings, 'ca_server')];
  if (!server || !name) return issueHere(context, underPolicy(settings, await signingPolicy(context, name, server)));
  const request = requestable(settings);
  const key = await namedPublicKey(settings);
  if (key) request.set('public_key', toDer(key));
  const csr = given(settings, 'csr');
  if (csr) request.set('csr', (await loadCsr(csr)).der);
  const answer = await askAuthority(context, server, [name, request, false]);
  if (!(answer instanceof Uint8Array)) throw new ExecutionError(`The ca_server ${server} returned no certificate`);
  return (await loadCertificate(answer)).der;
}

async function checkRequester(context: Context, allowed: string): Promise<void> {
  const id = peerOf((await context.agent.jobUser?.()) ?? '');
  if (!id) throw new ExecutionError('minion sending this request could not be identified');
  if (!allowed.includes('@')) {
    if (matchesGlob(id, allowed)) return;
  } else {
    const call = { fun: 'match.compound_matches', args: [allowed, id], kwargs: new Dict() };
    const answer = await context.agent.askMaster('peer.runner', { nonce: crypto.randomUUID(), call });
    if (merged(answer?.value).get('res') === id) return;
  }
  throw new ExecutionError('minion not permitted to use specified signing policy');
}

/** The CA's side: the certificate in DER, or without `request` the policy, less its secrets. */
export async function serveRequest(context: Context, name: string, request: Dict | undefined): Promise<Value> {
  const policy = await localPolicy(context, name);
  if (policy.has('minions')) await checkRequester(context, str(policy.get('minions') ?? null));
  policy.delete('minions');
  if (!request) {
    const issuer = given(policy, 'signing_cert');
    if (issuer) policy.set('signing_cert', (await loadCertificate(issuer)).der);
    return new Dict([...policy].filter(([key]) => !str(key).includes('private_key')));
  }
  const asked = requestable(withCurrentNames(request));
  for (const field of ['public_key', 'csr']) {
    const text = asked.get(field);
    // As text, it could name a file of the CA.
    if (typeof text === 'string') asked.set(field, Buffer.from(text));
  }
  return issueHere(context, underPolicy(asked, policy));
}
