import { change, defineState, param, pending, settled } from '@brine/sdk';
import { digestOfFile } from '../../shared/fs/hashes.ts';
import { isFile } from '../../shared/fs/paths.ts';
import { redactUrl } from '../../shared/http/url.ts';
import { cachePath, cacheSource } from '../../shared/sources/cache.ts';
import { examineSource } from '../../shared/sources/content.ts';
import { forgetDownload } from '../../shared/sources/download.ts';
import { hashParams, saltenvParam, skipVerifyParam, useEtagParam } from '../../shared/sources/params.ts';
import { signatureParams } from '../../shared/sources/signatures.ts';
import { expectedDigest, fetchSource, locate, requireVerifiable } from '../../shared/sources/sources.ts';

const name = param.text('The URL.');

export const cached = defineState({
  doc: "Keeps a copy of a URL in the minion's cache.",
  params: {
    name,
    ...hashParams,
    skip_verify: skipVerifyParam,
    saltenv: saltenvParam,
    use_etag: useEtagParam,
    ...signatureParams,
  },
  async plan({ name: url, saltenv, ...args }, context) {
    const options = {
      sourceHash: args.source_hash,
      sourceHashName: args.source_hash_name,
      skipVerify: args.skip_verify,
      useEtag: args.use_etag,
      verifyServerFile: true,
      saltenv,
      signing: args,
    };
    const { kind } = locate(context, url);
    if (kind === 'local') return settled(`File ${await fetchSource(context, url, options)} is present on the minion`);
    if (kind === 'http') requireVerifiable(url, options);
    const path = cachePath(context, url, saltenv);
    const expected =
      kind === 'salt'
        ? (await examineSource(context, url, options)).digest
        : await expectedDigest(context, url, options);
    const old = isFile(path) ? await digestOfFile(path, expected?.type) : null;
    if (old === expected?.hex) return settled(`File is already cached to ${path} with hash ${old}`);
    return pending(`File will be cached: ${redactUrl(url)}`, {}, async () => {
      const now = await digestOfFile(await cacheSource(context, url, options), expected?.type);
      return { comment: `File is cached to ${path}`, changes: now === old ? {} : { hash: { old, new: now } } };
    });
  },
});

export const notCached = defineState({
  doc: "Removes the copy of a URL from the minion's cache.",
  params: { name, saltenv: saltenvParam },
  plan({ name: url, saltenv }, context) {
    const path = cachePath(context, url, saltenv);
    if (locate(context, url).kind === 'local') return settled(`File ${path} is a local path, no action taken`);
    if (!isFile(path)) return settled(`${redactUrl(url)} is not cached`);
    return change(`${path} is set to be deleted`, `${path} was deleted`, { deleted: true }, () => forgetDownload(path));
  },
});
