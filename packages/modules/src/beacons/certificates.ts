import { X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { type Beacon, param } from '@brine/sdk';
import { int, isDict, messageOf, type PlainRecord, str, type Value } from '@brine/value';
import { readSettings } from './settings.ts';

const DAY_MS = 86_400_000;
const notify_days = param.int('Report a certificate that expires within so many days. With -1, always.');

function named(field: string, lines = ''): PlainRecord {
  const parts = Array.from(lines.matchAll(/^([^=\n]+)=(.*)/gm), ([, key, value = '']) => [
    key,
    value.replace(/\\(.)/g, '$1'),
  ]);
  return {
    [field]: parts.map(([key, value]) => `${key}="${value}"`).join(','),
    [`${field}_dict`]: Object.fromEntries(parts),
  };
}

function timed(field: string, time: string): PlainRecord {
  const text = new Date(time).toISOString().replace('T', ' ').replace('.000', '');
  return { [`${field}_raw`]: text.replace(/[-: ]/g, ''), [field]: text };
}

function describe(certificate: X509Certificate): PlainRecord {
  const { issuer, subject, validFrom, validTo, serialNumber, subjectAltName } = certificate;
  return {
    ...named('issuer', issuer),
    ...timed('notAfter', validTo),
    ...timed('notBefore', validFrom),
    serial_number: int(BigInt(`0x${serialNumber.replace('-', '')}`)),
    ...named('subject', subject),
    extensions: subjectAltName ? [{ ext_name: 'subjectAltName', ext_data: subjectAltName }] : [],
    has_expired: Date.parse(validTo) < Date.now(),
  };
}

export const certInfo: Beacon = {
  open(settings, opening) {
    const params = {
      files: param.list('Paths, each alone or with a `notify_days` of its own.'),
      notify_days: notify_days.default(45),
    };
    const given = readSettings(opening, 'the cert_info beacon', params, settings);
    const own = { notify_days: notify_days.default(given.notify_days) };
    const files = given.files
      .flatMap((file): [Value, Value][] => (isDict(file) ? [...file] : [[file, null]]))
      .map(([path, more]) => ({
        path: str(path),
        days: readSettings(opening, `the file ${str(path)}`, own, more).notify_days,
      }));
    return {
      async poll(context) {
        const certificates = [];
        for (const { path, days } of files) {
          try {
            const certificate = new X509Certificate(await readFile(path));
            const left = Math.floor((Date.parse(certificate.validTo) - Date.now()) / DAY_MS);
            if (days < 0 || left <= days) certificates.push({ cert_path: path, ...describe(certificate) });
          } catch (error) {
            context.log.error(`Unable to load certificate ${path}: ${messageOf(error)}`);
          }
        }
        return certificates.length > 0 ? [{ certificates }] : [];
      },
    };
  },
};
