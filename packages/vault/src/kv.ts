import { Dict, isDict, str, type Value } from '@brine/value';
import { hasStatus, pathOf, type VaultClient, VaultError } from './client.ts';
import { fieldOf, mappingOf, textOf } from './config.ts';

interface Place {
  versioned: boolean;
  /** `kind` is the part of the API of version 2, such as `data`. */
  at(kind: string): string;
}

/** RFC 7386: None removes a key. */
function mergePatch(old: Value | undefined, patch: Dict): Dict {
  const result = isDict(old) ? old.copy() : new Dict();
  for (const [key, value] of patch) {
    if (value === null) result.delete(key);
    else result.set(key, isDict(value) ? mergePatch(result.get(key), value) : value);
  }
  return result;
}

const dataOf = (answer: Value): Value => (isDict(answer) ? (answer.get('data') ?? true) : answer);

/** The KV engine, in versions 1 and 2. Paths are written as for `vault kv`, without `data/`. */
export class KeyValueStore {
  readonly #client: VaultClient;
  /** Whether each is versioned, by its path with a slash at the end. */
  readonly #mounts = new Map<string, boolean>();

  constructor(client: VaultClient) {
    this.#client = client;
  }

  async read(
    path: string,
    { version, metadata }: { version?: number | undefined; metadata?: boolean } = {},
  ): Promise<Dict> {
    const { versioned, at } = await this.#locate(path, version !== undefined);
    const answer = await this.#client.request('GET', at('data') + (version === undefined ? '' : `?version=${version}`));
    return mappingOf(answer, versioned && !metadata ? 'data:data' : 'data');
  }

  async metadata(path: string): Promise<Dict> {
    return mappingOf(await this.#client.request('GET', (await this.#locate(path, true)).at('metadata')), 'data');
  }

  async list(path: string): Promise<Value> {
    const { at } = await this.#locate(path);
    return fieldOf(await this.#client.request('GET', `${at('metadata')}?list=true`), 'data:keys');
  }

  /** Gives the new version's metadata, or True in version 1. */
  async write(path: string, data: Dict): Promise<Value> {
    const { versioned, at } = await this.#locate(path);
    return dataOf(await this.#client.request('POST', at('data'), { payload: versioned ? { data } : data }));
  }

  async patch(path: string, data: Dict): Promise<Value> {
    const { versioned, at } = await this.#locate(path);
    if (!versioned) return this.write(path, mergePatch(await this.read(path), data));
    try {
      return dataOf(await this.#client.request('PATCH', at('data'), { payload: { data } }));
    } catch (error) {
      // Policies from before Vault had `patch` allow only this way. `cas` keeps another's write from being lost.
      if (!hasStatus(error, 403, 405)) throw error;
      const old = await this.read(path, { metadata: true });
      const payload = { data: mergePatch(old.get('data'), data), options: { cas: fieldOf(old, 'metadata:version') } };
      return dataOf(await this.#client.request('POST', at('data'), { payload }));
    }
  }

  /** Without `versions`, it acts on the latest one. */
  async change(action: 'delete' | 'undelete' | 'destroy', path: string, versions: number[] | 'all'): Promise<Value> {
    const isPlain = action === 'delete' && (versions === 'all' || versions.length === 0);
    const { versioned, at } = await this.#locate(path, !isPlain);
    if (isPlain && !(versioned && versions === 'all')) return this.#client.request('DELETE', at('data'));
    const chosen =
      versions === 'all' || versions.length === 0 ? await this.#versions(path, versions === 'all') : versions;
    return this.#client.request('POST', at(action), { payload: { versions: chosen } });
  }

  async wipe(path: string): Promise<Value> {
    return this.#client.request('DELETE', (await this.#locate(path, true)).at('metadata'));
  }

  async #versions(path: string, all: boolean): Promise<number[]> {
    const metadata = await this.metadata(path);
    const versions = all ? [...mappingOf(metadata, 'versions').keys()] : [fieldOf(metadata, 'current_version')];
    return versions.map((version) => Number(str(version)));
  }

  async #locate(given: string, needsVersions = false): Promise<Place> {
    const path = pathOf(given);
    const known = [...this.#mounts].find(([mount]) => `${path}/`.startsWith(mount));
    const [mount, versioned] = known ?? (await this.#lookUp(path));
    if (needsVersions && !versioned) throw new VaultError(`${given} is not in version 2 of the KV engine`);
    // As in Salt, a path may name the API's part already.
    const rest = (kind: string): string => path.slice(mount.length).replace(new RegExp(`^${kind}/`), '');
    return { versioned, at: (kind) => (versioned ? `${mount}${kind}/${rest(kind)}` : path) };
  }

  async #lookUp(path: string): Promise<[mount: string, versioned: boolean]> {
    const answer = await this.#client.request('GET', `sys/internal/ui/mounts/${path}`, { free: true });
    const mount = `${pathOf(textOf(answer, 'data:path') ?? path)}/`;
    const versioned = textOf(answer, 'data:options:version') === '2';
    this.#mounts.set(mount, versioned);
    return [mount, versioned];
  }
}
