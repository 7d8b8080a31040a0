import { hashBytes, MASK, type Secrets } from '@brine/runtime';
import { ArgumentError, around, defineState, ExecutionError, type Plan, param, pending, settled } from '@brine/sdk';
import {
  BrineError,
  Dict,
  deepCopy,
  dict,
  equals,
  isDict,
  mergeInto,
  str,
  traverse,
  truthy,
  type Value,
} from '@brine/value';
import { type Codec, codecNamed } from '../../shared/fs/encodings.ts';
import { digestOfFile, HASH_TYPES } from '../../shared/fs/hashes.ts';
import { absolutePath, isFile } from '../../shared/fs/paths.ts';
import { resolvePermissions } from '../../shared/fs/permissions.ts';
import { readBytes } from '../../shared/fs/text.ts';
import { overwriteFile } from '../../shared/fs/write.ts';
import { modeParam, wordParam } from '../../shared/sources/params.ts';
import { planFile } from '../install.ts';
import { serializerNamed, withDatesAsText } from '../serializers/index.ts';
import type { Serializer } from '../serializers/serializer.ts';
import { fileNameParam } from './edits.ts';
import { notForCreation, secretFromPillar, wholeFileOptions, wholeFileParams } from './managed.ts';

const OPTIONS_IGNORED = "The 'deserializer_opts' option is ignored unless merge_if_exists is set to True.";

function readOptions(value: Value): Dict {
  const parts = Array.isArray(value) ? value : [value];
  if (!parts.every(isDict)) throw new ArgumentError('must be a mapping, or a list of mappings');
  return new Dict(parts.flatMap((part) => [...part]));
}

function defaultOptions(format: string, unicode: boolean): Dict {
  if (format === 'json') return dict({ indent: 2, separators: [',', ': '], sort_keys: true });
  return dict(format === 'yaml' ? { default_flow_style: false, allow_unicode: unicode || undefined } : {});
}

async function existingData(path: string, serializer: Serializer, options: Dict, codec?: Codec): Promise<Value> {
  const content = await readBytes(path);
  try {
    return content?.length ? serializer.deserialize(codec ? codec.decode(content) : content, options) : null;
  } catch (cause) {
    if (!(cause instanceof BrineError)) throw cause;
    throw new ExecutionError(`Failed to deserialize existing data: ${path}: ${cause.message}`, { cause });
  }
}

/** As any diff, it shows neither a secret nor the value that one replaces. */
function valueChange(key: Value, was: Value | undefined, now: Value, secrets: Secrets): Dict {
  const masked = (value: Value): Value =>
    [...(secrets.maskValue(new Dict([[key, value]])) as Dict).values()][0] ?? null;
  const shown = masked(now);
  return dict({ old: was === undefined ? '<_null_>' : equals(shown, now) ? masked(was) : MASK, new: shown });
}

/** What a merge added or changed, key by key. */
function mergeDiff(old: Dict, merged: Dict, secrets: Secrets): Dict {
  const diff = new Dict();
  for (const [key, now] of merged) {
    const was = old.get(key);
    if (was !== undefined && equals(was, now)) continue;
    diff.set(key, isDict(was) && isDict(now) ? mergeDiff(was, now, secrets) : valueChange(key, was, now, secrets));
  }
  return diff;
}

/** Puts `diff` in the place of a unified diff, but not of a note that says why none is shown. */
function withDiff(plan: Plan, diff: Value): Plan {
  if (plan.kind !== 'pending' || isDict(plan.changes) || !String(plan.changes.diff).startsWith('--- ')) return plan;
  const changes = { ...plan.changes, diff };
  return around(plan, changes, async (apply) => ({ ...(await apply()), changes }));
}

export const serialize = defineState({
  doc: 'Keeps data in a file, as YAML, JSON, TOML, an INI file or another format.',
  params: {
    name: fileNameParam,
    dataset: param.value('The data.').default(null),
    dataset_pillar: param.text('The pillar key that holds the data.').optional(),
    mode: modeParam('The permissions.'),
    ...wholeFileParams,
    merge_if_exists: param.flag('Merge the data into what the file already holds.').default(false),
    serializer: param
      .text('`yaml`, `json`, `toml`, `configparser`, `keyvalue`, `python` or `msgpack`.')
      .default('yaml')
      .alias('formatter'),
    serializer_opts: param
      .custom('list of mappings', 'Options for the serializer, such as `indent`.', readOptions)
      .optional(),
    deserializer_opts: param
      .custom('list of mappings', 'Options for reading the file to merge into.', readOptions)
      .optional(),
  },
  async plan(args, context) {
    const path = await absolutePath(context, args.name);
    if (!args.create && !isFile(path)) return notForCreation(path);
    if (args.dataset_pillar && truthy(args.dataset))
      throw new ArgumentError("Only one of 'dataset' and 'dataset_pillar' is permitted");
    const given = args.dataset_pillar ? traverse(await context.pillar(), args.dataset_pillar) : args.dataset;
    if (given === undefined) throw new ExecutionError(`Pillar ${args.dataset_pillar} does not exist`);
    if (given === null) throw new ArgumentError("Neither 'dataset' nor 'dataset_pillar' was defined");
    const format = args.serializer.toLowerCase() || 'yaml';
    const serializer = await serializerNamed(format);
    const codec = await codecNamed(args.encoding, args.encoding_errors);
    const reading = args.deserializer_opts ?? new Dict();
    const old = args.merge_if_exists
      ? await existingData(path, serializer, reading, args.encoding ? codec : undefined)
      : null;
    if (old !== null && !(isDict(old) && isDict(given)))
      throw new ExecutionError(`Cannot merge into ${path}: both it and the data must be mappings`);
    const data = isDict(old) && isDict(given) ? mergeInto(deepCopy(old), deepCopy(given)) : given;
    const options = new Dict([...defaultOptions(format, !!args.encoding), ...(args.serializer_opts ?? [])]);
    const written = serializer.serialize(data, options);
    const bytes = typeof written === 'string' ? codec.encode(`${written}\n`) : Buffer.from(written);
    context.secrets.addNamed([data, old ?? null]);
    const plan = await planFile(context, {
      ...wholeFileOptions(args),
      path,
      content: equals(old, data) ? undefined : { bytes },
      permissions: await resolvePermissions(context, args, args.mode),
    });
    if (args.deserializer_opts?.size && !args.merge_if_exists) return { ...plan, warnings: [OPTIONS_IGNORED] };
    return isDict(old) && isDict(data) ? withDiff(plan, withDatesAsText(mergeDiff(old, data, context.secrets))) : plan;
  },
});

export const decode = defineState({
  doc: 'Keeps a file whose content is given in base64.',
  params: {
    name: fileNameParam,
    encoded_data: param.text('The content, in base64.').optional(),
    contents_pillar: param.text('The pillar key that holds the content, in base64.').optional(),
    encoding_type: param.choice(['base64'], 'The encoding.').default('base64'),
    checksum: wordParam(HASH_TYPES, 'The kind of digest that reports a change.').default('md5'),
  },
  async plan({ name, encoded_data, contents_pillar, checksum }, context) {
    if (!encoded_data === !contents_pillar)
      throw new ArgumentError("Specify either the 'encoded_data' or 'contents_pillar' argument");
    const path = await absolutePath(context, name);
    const encoded = str(contents_pillar ? await secretFromPillar(context, [contents_pillar]) : (encoded_data ?? ''));
    if (/[^A-Za-z0-9+/=\s]/.test(encoded)) throw new ArgumentError(`The content for ${path} is not base64`);
    const bytes = Buffer.from(encoded, 'base64');
    const changes = { old: isFile(path) ? await digestOfFile(path, checksum) : null, new: hashBytes(bytes, checksum) };
    if (changes.old === changes.new) return settled('File is in the correct state.');
    return pending('File is set to be updated.', changes.old === null ? {} : changes, async () => {
      await overwriteFile(context, path, bytes);
      return { comment: 'File was updated.', changes };
    });
  },
});
