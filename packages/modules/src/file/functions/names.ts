import { normalize } from 'node:path';
import { defineFunction, param } from '@brine/sdk';
import { str } from '@brine/value';

const params = { path: param.text('The path. It need not exist.') };

// Node's functions treat a trailing slash differently from Python's.
export const nameFunctions = {
  basename: defineFunction({
    doc: 'Gives what follows the last slash of a path.',
    harmless: true,
    params,
    inline: true,
    run: ({ path }) => path.slice(path.lastIndexOf('/') + 1),
  }),
  dirname: defineFunction({
    doc: 'Gives what comes before the last slash of a path.',
    harmless: true,
    params,
    inline: true,
    run({ path }) {
      const head = path.slice(0, path.lastIndexOf('/') + 1);
      return head.replace(/(?<=[^/])\/+$/, '');
    },
  }),
  normpath: defineFunction({
    doc: 'Takes `.`, `..` and doubled slashes out of a path.',
    harmless: true,
    params,
    inline: true,
    run: ({ path }) => (/^\/\/(?!\/)/.test(path) ? '/' : '') + normalize(path).replace(/(?<=.)\/$/, ''),
  }),
  join: defineFunction({
    doc: 'Joins the parts of a path. An absolute part drops those before it.',
    harmless: true,
    params: { parts: param.rest('The parts.') },
    inline: true,
    run: ({ parts }) =>
      parts.map(str).reduce((path, part) => {
        if (part.startsWith('/') || path === '') return part;
        return path.endsWith('/') ? path + part : `${path}/${part}`;
      }, ''),
  }),
  pardir: defineFunction({
    doc: 'Gives the name of a parent directory: `..`.',
    harmless: true,
    params: {},
    inline: true,
    run: () => '..',
  }),
};
