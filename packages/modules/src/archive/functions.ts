import { resolve } from 'node:path';
import {
  type Context,
  defineFunction,
  type ExecutionFunction,
  type ExecutionModule,
  param,
  runChecked,
} from '@brine/sdk';
import { splitWords } from '@brine/sdk/words';
import { compareText } from '@brine/value';
import { isGlob } from '@brine/value/glob';
import { optionsFor, renderEach, urlParam } from '../cp/fetching.ts';
import { explained } from '../shared/fs/explained.ts';
import { expandGlob } from '../shared/fs/patterns.ts';
import { splitLines } from '../shared/fs/text.ts';
import { isHttpUrl, redactUrl } from '../shared/http/url.ts';
import { forgetDownload } from '../shared/sources/download.ts';
import { hashParams, saltenvParam, switchableText, useEtagParam } from '../shared/sources/params.ts';
import { fetchSource, sourceName } from '../shared/sources/sources.ts';
import { formatOf } from './entry.ts';
import { extract, programOptionsOf } from './extract.ts';
import { formatParam, keepModesParam, passwordParam, trimmed, trimParam } from './params.ts';
import { type Archive, type Listed, listArchive, stripComponents, summarize } from './read.ts';

const template = switchableText('An engine that renders the paths first.');
const runas = param.text('The user to run as.').optional();
const cwd = param.text('The directory that relative paths start from.').optional();
const sources = param.commaList('Paths or shell patterns.');
const clean = param.flag('Remove a download from the cache afterwards.').default(false);
const fetchParams = { saltenv: saltenvParam, source_hash: hashParams.source_hash, use_etag: useEtagParam };

/** A name that starts with a dash would be taken for an option. */
const operand = (path: string): string => (path.startsWith('-') ? `./${path}` : path);

async function expandSources(
  context: Context,
  args: { sources: string[]; template: string | undefined; cwd: string | undefined },
): Promise<string[]> {
  const patterns = await renderEach(context, args.template, args.sources);
  return patterns.flatMap((pattern) => {
    const found = isGlob(pattern) ? expandGlob(pattern, args.cwd) : [];
    return found.length > 0 ? found : [pattern];
  });
}

async function linesFrom(
  context: Context,
  argv: string[],
  args: { runas: string | undefined; cwd?: string | undefined },
): Promise<string[]> {
  return splitLines(await runChecked(context, argv, { user: args.runas, cwd: args.cwd, pipes: 'merged' }));
}

async function listUrl(
  context: Context,
  args: {
    name: string;
    clean: boolean;
    saltenv: string | undefined;
    source_hash: string | undefined;
    use_etag: boolean;
  },
  archive: Pick<Archive, 'format' | 'decompressor'>,
): Promise<Listed[]> {
  const path = await fetchSource(context, args.name, {
    ...optionsFor(args.saltenv, args.source_hash),
    useEtag: args.use_etag,
  });
  const members = await listArchive(context, { ...archive, path, label: redactUrl(args.name) });
  if (args.clean && isHttpUrl(args.name)) forgetDownload(path);
  return members;
}

function gzipFunction(program: string, file: string, doc: string): ExecutionFunction {
  return defineFunction({
    doc,
    params: {
      file: param.text('The file.').alias(file),
      template,
      runas,
      options: param.text(`Options for \`${program}\`.`).default(''),
    },
    async run(args, context) {
      const paths = await renderEach(context, args.template, [args.file]);
      return linesFrom(context, [program, ...splitWords(args.options), '--', ...paths], args);
    },
  });
}

const zipParams = { zip_file: param.text('The archive to make.'), sources, template, cwd, runas };

const cmdZip = defineFunction({
  doc: 'Makes a zip archive with the `zip` program, and gives its output.',
  params: zipParams,
  async run(args, context) {
    const paths = [
      ...(await renderEach(context, args.template, [args.zip_file])),
      ...(await expandSources(context, args)),
    ];
    return linesFrom(context, ['zip', '-r', ...paths.map(operand)], args);
  },
});

function unzipFunction(doc: string, withProgram: boolean): ExecutionFunction {
  return defineFunction({
    doc,
    params: {
      zip_file: param.text('The archive.'),
      dest: param.text('The directory to extract into.'),
      excludes: param.commaList('Members to leave out.').default([]),
      options: param.text('Options for the `unzip` program.').default(''),
      template,
      runas,
      trim_output: trimParam,
      password: passwordParam,
      extract_perms: keepModesParam,
    },
    async run({ excludes, password, ...args }, context) {
      const [path = '', target = ''] = await renderEach(context, args.template, [args.zip_file, args.dest]);
      const options = programOptionsOf('zip', splitWords(args.options), target);
      if (args.runas) {
        const argv = [
          'unzip',
          '-o',
          ...options,
          operand(path),
          '-d',
          target,
          ...(excludes.length > 0 ? ['-x', ...excludes] : []),
        ];
        return trimmed(await linesFrom(context, argv, args), args.trim_output);
      }
      const how = {
        excludes,
        keepModes: args.extract_perms,
        programOptions: withProgram && password === undefined ? options : undefined,
      };
      return trimmed(
        await extract(context, { path, label: path, format: 'zip', password }, resolve(target), how),
        args.trim_output,
      );
    },
  });
}

export const archiveFunctions: ExecutionModule = {
  doc: 'Makes, lists and extracts tar, zip and gzip files.',
  functions: explained('archive', {
    list: defineFunction({
      doc: 'Lists the members of an archive.',
      params: {
        name: urlParam,
        archive_format: formatParam,
        options: switchableText('A command that decompresses an unusual tar archive, such as `lz4 -dc`.'),
        strip_components: param.int('Drop this many leading directories from each name.').default(0),
        clean,
        verbose: param.flag('Sort them into directories, files and links.').default(false),
        ...fetchParams,
      },
      async run(args, context) {
        const format = formatOf(sourceName(args.name), args.archive_format);
        const members = await listUrl(context, args, {
          format,
          decompressor: args.options ? splitWords(args.options) : undefined,
        });
        const summary = summarize(stripComponents(members, Math.max(0, args.strip_components)), format);
        return args.verbose ? summary : [...summary.dirs, ...summary.files, ...summary.links].sort(compareText);
      },
    }),
    is_encrypted: defineFunction({
      doc: 'Tells whether a zip archive needs a password.',
      params: { name: urlParam, clean, ...fetchParams },
      run: async (args, context) =>
        (await listUrl(context, args, { format: 'zip' })).some(({ encrypted }) => encrypted),
    }),
    tar: defineFunction({
      doc: 'Runs the `tar` program, and gives its output.',
      params: {
        options: param.text('Its options, ending in `f`: for example `czf`.'),
        tarfile: param.text('The archive.'),
        sources: sources.default([]),
        dest: param.text('The directory to extract into.').optional(),
        cwd,
        template,
        runas,
      },
      async run(args, context) {
        const [archive = '', target] = await renderEach(context, args.template, [args.tarfile, args.dest ?? '']);
        const members = await expandSources(context, args);
        return linesFrom(
          context,
          ['tar', ...splitWords(args.options), archive, ...(target ? ['-C', target] : []), '--', ...members],
          args,
        );
      },
    }),
    gzip: gzipFunction('gzip', 'sourcefile', 'Replaces a file with a compressed one.'),
    gunzip: gzipFunction('gunzip', 'gzipfile', 'Replaces a compressed file with its content.'),
    cmd_zip: cmdZip,
    zip: defineFunction({
      doc: 'Makes a zip archive, and lists its members. With `runas`, it is `archive.cmd_zip`.',
      params: { ...zipParams, zip64: param.ignored('A large archive always uses ZIP64.') },
      async run(args, context) {
        if (args.runas) return cmdZip.run(args, context);
        const [path = ''] = await renderEach(context, args.template, [args.zip_file]);
        return (await import('./create.ts')).createZip(context, path, await expandSources(context, args), args.cwd);
      },
    }),
    unzip: unzipFunction(
      'Extracts a zip archive, and lists its members. With `runas`, the `unzip` program does it.',
      false,
    ),
    cmd_unzip: unzipFunction('Extracts a zip archive with the `unzip` program, unless there is a password.', true),
  }),
};
