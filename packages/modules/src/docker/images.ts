import { createReadStream } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { homedir } from 'node:os';
import { join, posix, relative } from 'node:path';
import { createInterface } from 'node:readline';
import { type Context, ExecutionError, runChecked } from '@brine/sdk';
import { isDict, str, toJs } from '@brine/value';
import { isFolder, walk } from '../shared/fs/paths.ts';
import { readLines, readTextFile } from '../shared/fs/text.ts';
import { fetchSource } from '../shared/sources/sources.ts';
import { get, type JsonObject, path, post, type Request, remove, stream, unlessNotFound } from './engine.ts';

export type Image = { Id: string; RepoTags: string[] | null; Config: JsonObject | null };
type Progress = { status?: string; id?: string; stream?: string; error?: string };
type Credentials = { username?: string; password?: string; identitytoken?: string };

const HUB = 'https://index.docker.io/v1/';

export const inspectImage = (context: Context, name: string): Promise<Image> =>
  get(context, path`/images/${name}/json`);

export const findImage = (context: Context, name: string): Promise<Image | undefined> =>
  unlessNotFound(inspectImage(context, name));

/** Docker would pull every tag of a name that has none. */
export const withTag = (name: string): string => (/[:@][^/]*$/.test(name) ? name : `${name}:latest`);

/** A failure comes as the last line of an answer that began as a success. */
async function readProgress(response: IncomingMessage): Promise<Progress[]> {
  const lines: Progress[] = [];
  for await (const line of createInterface({ input: response })) {
    const { status, id, stream, error, progress } = JSON.parse(line || '{}');
    if (error) throw new ExecutionError(error);
    if (!progress) lines.push({ status, id, stream });
  }
  if (!response.complete) throw new ExecutionError('Docker broke off its answer');
  return lines;
}

const follow = (context: Context, target: string, request: Request): Promise<Progress[]> =>
  stream(context, 'POST', target, request, readProgress);

export const hostOf = (registry: string): string =>
  registry.replace(/^\w+:\/\/|\/.*/g, '').replace(/^(hub|(index\.|registry-1\.)?docker\.io)$/, HUB);

/** Those of the pillar's `docker-registries` and `*-docker-registries`, by host. */
export async function pillarCredentials(context: Context): Promise<Map<string, Credentials>> {
  const configured = await context.call('config.get', ['docker-registries']);
  const further = Array.from(await context.pillar()).filter(([key]) => str(key).endsWith('-docker-registries'));
  const entries = [configured, ...further.map(([, value]) => value)].filter(isDict).flatMap((one) => [...one]);
  return new Map(entries.map(([registry, one]) => [hostOf(str(registry)), toJs(one) as Credentials]));
}

/** What `docker login` stored. */
async function storedCredentials(context: Context, host: string): Promise<Credentials> {
  const file = join(process.env.DOCKER_CONFIG ?? join(homedir(), '.docker'), 'config.json');
  const { auths = {}, credHelpers = {}, credsStore } = JSON.parse((await readTextFile(file)).text || '{}');
  const entry = auths[Object.keys(auths).find((registry) => hostOf(registry) === host) ?? host];
  const helper = credHelpers[host] ?? (entry && credsStore);
  if (helper) {
    const answer = JSON.parse(
      await runChecked(context, [`docker-credential-${helper}`, 'get'], { stdin: host, quiet: true }),
    );
    return answer.Username === '<token>'
      ? { identitytoken: answer.Secret }
      : { username: answer.Username, password: answer.Secret };
  }
  const [username = '', ...password] = Buffer.from(entry?.auth ?? '', 'base64')
    .toString()
    .split(':');
  return { username, password: password.join(':'), identitytoken: entry?.identitytoken };
}

const encodeHeader = (value: object): string =>
  Buffer.from(JSON.stringify(value)).toString('base64').replaceAll('+', '-').replaceAll('/', '_');

async function authorization(context: Context, image: string): Promise<Record<string, string>> {
  const host = hostOf(/^([^/]*[.:][^/]*|localhost)\//.exec(image)?.[1] ?? 'hub');
  const credentials = (await pillarCredentials(context)).get(host) ?? (await storedCredentials(context, host));
  const password = credentials.password === undefined ? undefined : String(credentials.password);
  return { 'x-registry-auth': encodeHeader({ ...credentials, password, serveraddress: host }) };
}

export async function pull(context: Context, image: string, timeout: number): Promise<JsonObject> {
  const started = performance.now();
  const headers = await authorization(context, image);
  const lines = await follow(context, '/images/create', { query: { fromImage: withTag(image) }, headers, timeout });
  const layers = (status: string): string[] | undefined => {
    const ids = lines.filter((line) => line.status === status).map(({ id }) => id ?? '');
    return ids.length > 0 ? ids : undefined;
  };
  return {
    Layers: { Already_Pulled: layers('Already exists'), Pulled: layers('Pull complete') },
    Status: lines.findLast(({ status }) => status?.startsWith('Status: '))?.status?.slice('Status: '.length),
    Time_Elapsed: (performance.now() - started) / 1000,
  };
}

export async function tagImage(context: Context, name: string, repo: string, tag: string): Promise<true> {
  await post(context, path`/images/${name}/tag`, { query: { repo, tag } });
  return true;
}

async function upload(context: Context, source: string): Promise<AsyncIterable<Uint8Array>> {
  return createReadStream(await fetchSource(context, source, { skipVerify: true }));
}

export async function importImage(context: Context, source: string, repo: string, tag: string): Promise<JsonObject> {
  const query = { fromSrc: '-', repo, tag };
  await follow(context, '/images/create', { query, upload: await upload(context, source), timeout: 0 });
  return { Id: (await inspectImage(context, `${repo}:${tag}`)).Id, Image: `${repo}:${tag}` };
}

export async function load(context: Context, source: string, repo?: string, tag = 'latest'): Promise<JsonObject> {
  const lines = await follow(context, '/images/load', { upload: await upload(context, source), timeout: 0 });
  const names = lines.flatMap(({ stream }) => /^Loaded image(?: ID)?: (\S+)/.exec(stream ?? '')?.[1] ?? []);
  const ids = new Set<string>();
  for (const name of names) ids.add((await inspectImage(context, name)).Id);
  const report = { Path: source, Layers: Array.from(ids, (id) => id.replace('sha256:', '').slice(0, 12)) };
  if (!repo) return report;
  if (!names.includes(`${repo}:${tag}`)) {
    if (ids.size !== 1)
      throw new ExecutionError(`${source} holds ${ids.size} images, so none was tagged ${repo}:${tag}`);
    await tagImage(context, names[0] ?? '', repo, tag);
  }
  return { ...report, Image: `${repo}:${tag}` };
}

/** The rules of a .dockerignore file: the last pattern that matches a path, or a folder above it, decides. */
export function ignoredBy(lines: string[]): (file: string) => boolean {
  const wildcards: Record<string, string> = { '**/': '(.*/)?', '**': '.*', '*': '[^/]*', '?': '[^/]' };
  const rules = lines
    .filter((line) => line.trim() && !line.startsWith('#'))
    .map((line) => {
      const pattern = posix.normalize(line.trim().replace(/^!\s*/, '')).replace(/^\/|\/$/g, '');
      const source = pattern.replace(
        /\\.|\[[^\]]*\]|\*\*\/?|[*?.+^$(){}|[]/g,
        (part) => wildcards[part] ?? (part.length > 1 ? part : `\\${part}`),
      );
      return { keeps: line.trim().startsWith('!'), matcher: new RegExp(`^${source}(/|$)`) };
    });
  return (file) => rules.findLast(({ matcher }) => matcher.test(file))?.keeps === false;
}

export interface Build {
  folder: string;
  image: string | undefined;
  dockerfile?: string | undefined;
  cache?: boolean;
  rm?: boolean;
  buildargs?: Record<string, string> | undefined;
}

export async function build(context: Context, how: Build): Promise<JsonObject> {
  const { folder, image, dockerfile = 'Dockerfile', cache = true, rm = true, buildargs = {} } = how;
  if (!isFolder(folder)) throw new ExecutionError(`${folder} is not a directory`);
  const isIgnored = ignoredBy([...(await readLines(join(folder, '.dockerignore'))), `!${dockerfile}`]);
  const files = Array.from(walk(`${folder}/`), (entry) => relative(folder, entry.path)).filter(
    (file) => file && !isIgnored(file),
  );
  const { create } = await import('tar');
  const started = performance.now();
  const lines = await follow(context, '/build', {
    query: { t: image, dockerfile, nocache: !cache, rm, buildargs: JSON.stringify(buildargs) },
    headers: { 'x-registry-config': encodeHeader(Object.fromEntries(await pillarCredentials(context))) },
    // To tar, a name that starts with @ is an archive to include.
    upload: create(
      { cwd: folder, noDirRecurse: true },
      files.map((file) => `./${file}`),
    ),
    timeout: 0,
  });
  const Id = lines.flatMap(({ stream }) => /^Successfully built (\w+)/.exec(stream ?? '')?.[1] ?? []).at(-1);
  return { Id, Image: image, Time_Elapsed: (performance.now() - started) / 1000 };
}

export async function removeImages(
  context: Context,
  names: string[],
  force: boolean,
  prune = true,
): Promise<JsonObject & { Errors?: string[] }> {
  const removed: { Deleted?: string; Untagged?: string }[] = [];
  const Errors: string[] = [];
  for (const name of names) {
    try {
      removed.push(...(await remove<typeof removed>(context, path`/images/${name}`, { force, noprune: !prune })));
    } catch (error) {
      if (!(error instanceof ExecutionError)) throw error;
      Errors.push(error.message);
    }
  }
  return {
    Layers: removed.flatMap(({ Deleted }) => Deleted ?? []),
    Tags: removed.flatMap(({ Untagged }) => Untagged ?? []),
    ...(Errors.length > 0 && { Errors }),
  };
}
