import { readdir } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { defineFunction, ExecutionError, type ExecutionModule, param } from '@brine/sdk';
import { Dict, str, truthy, type Value } from '@brine/value';
import { attempt } from '../shared/fs/errors.ts';
import { readTextFile } from '../shared/fs/text.ts';
import { findUser, listUsers } from '../user/operations.ts';
import { authFunctions } from './auth-functions.ts';
import { readKeyFile } from './key-file.ts';
import { knownHostsFunctions } from './known-hosts-functions.ts';

const USUAL_KEYS = ['id_rsa', 'id_dsa', 'id_ecdsa', 'id_ed25519'];

function keyNames(chosen: Value, suffix: string): string[] {
  if (chosen === false) return [];
  return truthy(chosen) && chosen !== true ? [str(chosen)] : USUAL_KEYS.map((name) => name + suffix);
}

/** OpenSSH's own format names its cipher after a fixed start; the PEM formats say it in plain text. */
function isEncrypted(pem: string): boolean {
  const body = /^-----BEGIN OPENSSH PRIVATE KEY-----([^-]*)/.exec(pem)?.[1];
  if (body === undefined) return /^(Proc-Type: 4,|-----BEGIN )ENCRYPTED/m.test(pem);
  return !Buffer.from(body, 'base64').toString('latin1').startsWith('openssh-key-v1\0\0\0\0\x04none');
}

export const sshFunctions: ExecutionModule = {
  doc: "Reads and changes SSH keys: those that may log in, those of known hosts, and this machine's own.",
  functions: {
    ...authFunctions,
    ...knownHostsFunctions,
    host_keys: defineFunction({
      doc: "Returns this machine's host keys by type.",
      params: {
        keydir: param.text('Where they are.').default('/etc/ssh'),
        private: param.flag('Include the private keys.').default(true),
        certs: param.flag('Include certificates.').default(true),
      },
      async run(args, context) {
        const keys = new Dict();
        for (const file of await attempt(`Cannot list ${args.keydir}`, () => readdir(args.keydir))) {
          const [, type, suffix = ''] = /^ssh_host_(.+)_key((?:-cert)?\.pub)?$/.exec(file) ?? [];
          if (!type || (suffix === '' && !args.private) || (suffix === '-cert.pub' && !args.certs)) continue;
          const text = (await readTextFile(join(args.keydir, file))).text.trim();
          if (suffix === '') context.secrets.add(text);
          keys.set(type + suffix, text);
        }
        return keys;
      },
    }),
    user_keys: defineFunction({
      doc: "Returns users' own key pairs, by user and file name.",
      params: {
        user: param.texts('A user, or a list of them. Default: all.').optional(),
        pubfile: param.value('The public key to read instead of the usual ones, or False for none.').default(null),
        prvfile: param.value('The private key to read instead of the usual ones, or False for none.').default(null),
      },
      async run(args, context) {
        const privateNames = keyNames(args.prvfile, '');
        const byUser = new Dict();
        for (const name of args.user ?? (await listUsers(context)).map((account) => account.name)) {
          const user = await findUser(context, { name });
          const keys = new Dict();
          for (const file of [...keyNames(args.pubfile, '.pub'), ...privateNames]) {
            const text =
              user && (await readKeyFile({ path: resolve('/', user.home, '.ssh', file), user }))?.join('\n').trim();
            if (text === undefined) continue;
            if (privateNames.includes(file)) context.secrets.add(text);
            keys.set(file.startsWith('/') ? basename(file) : file, text);
          }
          if (keys.size > 0) byUser.set(name, keys);
        }
        return byUser;
      },
    }),
    key_is_encrypted: defineFunction({
      doc: 'Tells whether a private key needs a passphrase.',
      params: { key: param.text('The path of the key.') },
      async run({ key }) {
        const { text } = await readTextFile(key);
        if (!/^-----BEGIN (\w+ )*PRIVATE KEY-----/.test(text))
          throw new ExecutionError(`${key} is missing, or is not a private key`);
        return isEncrypted(text);
      },
    }),
  },
};
