import { blocked, defineState, param, pending, type StateModule, settled } from '@brine/sdk';
import { isBase64 } from './keys.ts';
import {
  describeKeys,
  fileName,
  hostParams,
  knownHostsFile,
  removeHost,
  statusOfHost,
  storedKeys,
  storeHost,
} from './known-hosts.ts';

const name = param.text('The name or address of the host.');

export const sshKnownHostsStates: StateModule = {
  doc: 'Keeps the host keys in a known_hosts file.',
  functions: {
    present: defineState({
      doc: "Makes sure that a host's key is known. To replace a stored key, give `key` or `fingerprint`.",
      params: { name, ...hostParams },
      async plan(args, context) {
        const host = { ...args, hostname: args.name };
        const where = fileName(args);
        const file = await knownHostsFile(context, args);
        const stored = await storedKeys(file, host);
        const status = statusOfHost(stored, host);
        if (status === 'exists') return settled(`${args.name} already exists in ${where}`);
        const expected = `Key for ${args.name} is set to be ${status === 'add' ? 'added to' : 'updated in'} ${where}`;
        if (!file) return blocked(`User ${args.user} does not exist`, expected);
        return pending(expected, {}, async () => {
          const saved = await storeHost(context, file, host);
          const detail = args.key ? `key: ${args.key}` : `fingerprint: ${saved[0]?.fingerprint}`;
          const changes = { old: describeKeys(stored, args.fingerprint_hash_type), new: saved };
          const warnings = args.key && !isBase64(args.key.trim()) ? ["'key' is not base64, so ssh will ignore it"] : [];
          return { comment: `${args.name}'s key saved to ${where} (${detail})`, changes, warnings };
        });
      },
    }),
    absent: defineState({
      doc: 'Makes sure that no key of a host is known.',
      params: { name, user: hostParams.user, config: hostParams.config, port: hostParams.port },
      async plan(args, context) {
        const host = { hostname: args.name, port: args.port };
        const file = await knownHostsFile(context, args);
        const old = describeKeys(await storedKeys(file, host), 'sha256');
        if (!file || !old) return settled('Host is already absent');
        return pending(`Key for ${args.name} is set to be removed from ${fileName(args)}`, {}, async () => {
          await removeHost(context, file, host);
          return { comment: `${file.path} updated.`, changes: { old, new: null } };
        });
      },
    }),
  },
};
