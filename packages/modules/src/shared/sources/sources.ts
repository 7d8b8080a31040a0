import { statSync } from 'node:fs';
import { basename, isAbsolute } from 'node:path';
import { unescape as decodePercents } from 'node:querystring';
import { parseSaltUrl } from '@brine/files';
import { unlessMissingSync } from '@brine/runtime';
import { ArgumentError, type Context, ExecutionError } from '@brine/sdk';
import { attempt } from '../fs/errors.ts';
import { type Digest, digestOfFile, findDigest, parseDigest } from '../fs/hashes.ts';
import { readTextFile } from '../fs/text.ts';
import { isHttpUrl, redactUrl } from '../http/url.ts';
import {
  cachedDownload,
  type DownloadOptions,
  download,
  downloadPath,
  forgetDownload,
  SourceMissingError,
} from './download.ts';
import { readClearsigned, type Signing, verifyDetached } from './signatures.ts';

export interface SourceOptions extends DownloadOptions {
  /** A digest, `TYPE=DIGEST`, or the URL of a checksum file. http(s) needs this, `skipVerify` or `useEtag`. */
  sourceHash?: string | undefined;
  /** The name to look for in the checksum file. */
  sourceHashName?: string | undefined;
  /** Where the file will go: another name to look for. */
  destination?: string | undefined;
  skipVerify?: boolean | undefined;
  /** With no digest to go by, take an earlier download rather than fetch again. */
  reuseCached?: boolean | undefined;
  /** Hold a salt:// file to `sourceHash` too. Salt does so for archives, and not for managed files. */
  verifyServerFile?: boolean | undefined;
  signing?: Signing | undefined;
}

export type Location =
  { kind: 'salt'; environment: string; path: string } | { kind: 'local'; path: string } | { kind: 'http' };

export function locate(context: Context, url: string, saltenv = context.saltenv): Location {
  const onServer = parseSaltUrl(url);
  if (onServer) return { kind: 'salt', environment: onServer.environment ?? saltenv, path: onServer.path };
  if (isHttpUrl(url)) return { kind: 'http' };
  const path = url.startsWith('file://') ? decodePercents(url.replace(/^file:\/\/(localhost(?=\/))?/, '')) : url;
  if (isAbsolute(path)) return { kind: 'local', path };
  throw new ArgumentError(
    `Cannot use the source '${redactUrl(url)}': give an absolute path, or a salt://, file://, http:// or https:// URL`,
  );
}

/** The name of the file that a URL ends in. */
export function sourceName(url: string): string {
  return basename(isHttpUrl(url) ? decodePercents(url.replace(/[?#].*/s, '')) : (parseSaltUrl(url)?.path ?? url));
}

export function missingSource(url: string, location: Location): SourceMissingError {
  return new SourceMissingError(
    location.kind === 'salt'
      ? `Source file ${url} not found in saltenv '${location.environment}'`
      : `Local file source ${url} does not exist`,
  );
}

/** What has failed its signature does not stay in the cache, and neither does the signature. */
function forgetDownloads(context: Context, urls: string[], saltenv: string | undefined): void {
  for (const url of urls.filter(isHttpUrl)) forgetDownload(downloadPath(context, url, saltenv));
}

async function readChecksumFile(context: Context, url: string, options: SourceOptions): Promise<string> {
  const { saltenv, verifySsl, signing } = options;
  const how = signing?.source_hash_sig;
  const detached = signing && typeof how === 'string' ? { ...signing, signature: how } : undefined;
  const path = await fetchSource(context, url, { saltenv, verifySsl, skipVerify: true, signing: detached });
  if (!signing || how !== true) return (await readTextFile(path)).text;
  try {
    return await readClearsigned(context, redactUrl(url), path, signing);
  } catch (error) {
    forgetDownloads(context, [url], saltenv);
    throw error;
  }
}

/** The digest that `sourceHash` stands for, if there is one to check. */
export async function expectedDigest(
  context: Context,
  url: string,
  options: SourceOptions,
): Promise<Digest | undefined> {
  const { sourceHash, sourceHashName, destination } = options;
  if (!sourceHash || options.skipVerify) return undefined;
  const literal = parseDigest(sourceHash);
  if (literal) return literal;
  if (!/^(\w+:\/\/|\/)/.test(sourceHash)) {
    throw new ArgumentError(
      `Source hash ${sourceHash} format is invalid. Give a whole md5, sha1, sha224, sha256, sha384 or sha512 digest, ` +
        'alone or as TYPE=DIGEST, or the URL of a checksum file.',
    );
  }
  const listing = await readChecksumFile(context, sourceHash, options);
  const names = [sourceHashName, sourceName(url), destination, destination && basename(destination)];
  const digest = findDigest(
    listing,
    names.filter((name) => name !== undefined),
  );
  if (!digest) throw new ExecutionError(`The checksum file ${redactUrl(sourceHash)} holds no digest`);
  return digest;
}

async function verify(path: string, url: string, expected: Digest | undefined): Promise<void> {
  if (!expected) return;
  const actual = await digestOfFile(path, expected.type);
  if (actual === expected.hex) return;
  throw new ExecutionError(
    `Specified ${expected.type} checksum for ${redactUrl(url)} (${expected.hex}) does not match actual checksum ` +
      `(${actual}). If source_hash names a checksum file, source_hash_name chooses the line.`,
  );
}

/** Throws unless there is a way to trust what an http(s) URL gives, or leave not to. */
export function requireVerifiable(url: string, { sourceHash, skipVerify, useEtag }: SourceOptions): void {
  if (sourceHash || skipVerify || useEtag) return;
  throw new ArgumentError(
    `Unable to verify upstream hash of source file ${redactUrl(url)}: set source_hash, or set skip_verify or use_etag to True`,
  );
}

async function fetchRemote(context: Context, url: string, options: SourceOptions): Promise<string> {
  requireVerifiable(url, options);
  const expected = await expectedDigest(context, url, options);
  const cached = cachedDownload(context, url, options.saltenv);
  if (cached && expected && (await digestOfFile(cached, expected.type)) === expected.hex) return cached;
  if (cached && !expected && options.reuseCached && !options.useEtag) return cached;
  const request = { ...options, useEtag: options.useEtag && !expected };
  return download(context, url, request, (staged) => verify(staged, url, expected));
}

async function fetchFile(context: Context, url: string, options: SourceOptions): Promise<string> {
  const location = locate(context, url, options.saltenv);
  if (location.kind === 'http') return fetchRemote(context, url, options);
  if (location.kind === 'salt') {
    const path = await context.files.localPath(location.environment, location.path);
    if (path === undefined) throw missingSource(url, location);
    if (options.verifyServerFile) await verify(path, url, await expectedDigest(context, url, options));
    return path;
  }
  const stats = await attempt(`Cannot read ${url}`, () => unlessMissingSync(() => statSync(location.path)));
  if (!stats) throw missingSource(url, location);
  if (stats.isDirectory()) throw new ExecutionError(`The source ${url} is a directory, not a file`);
  await verify(location.path, url, await expectedDigest(context, url, options));
  return location.path;
}

/** A file on this machine with the content of a salt://, file://, http:// or https:// URL. It is only to be read. */
export async function fetchSource(context: Context, url: string, options: SourceOptions = {}): Promise<string> {
  const { saltenv, verifySsl, signing } = options;
  const signed = await fetchFile(context, url, options);
  if (!signing?.signature) return signed;
  try {
    const signature = await fetchFile(context, signing.signature, { saltenv, verifySsl, skipVerify: true });
    await verifyDetached(context, redactUrl(url), { signed, signature }, signing);
    return signed;
  } catch (cause) {
    forgetDownloads(context, [url, signing.signature], saltenv);
    // A missing signature is no reason to go on to the next source, or to wait for an earlier state.
    throw cause instanceof SourceMissingError ? new ExecutionError(cause.message, { cause }) : cause;
  }
}

export interface Candidate {
  url: string;
  sourceHash?: string | undefined;
}

/** What `use` makes of the first source that exists. Any failure but a missing source ends the search. */
export async function firstSource<T>(
  candidates: readonly Candidate[],
  use: (candidate: Candidate) => Promise<T>,
): Promise<T> {
  for (const candidate of candidates) {
    // As in Salt, a list may hold what is no source, such as the text of an unset variable.
    if (candidates.length > 1 && !/^(\/|(salt|file|https?|ftp):\/\/)/i.test(candidate.url)) continue;
    try {
      return await use(candidate);
    } catch (error) {
      if (!(error instanceof SourceMissingError) || candidates.length === 1) throw error;
    }
  }
  const tried = candidates.map(({ url }) => redactUrl(url)).join(', ');
  throw new SourceMissingError(`none of the specified sources were found: ${tried}`);
}
