import type { FileSource } from '@brine/files';
import { SALT_VERSION } from '@brine/runtime';
import type { CompiledPillar, Context, PillarRequest } from '@brine/sdk';
import { BrineError, Dict, deepCopy, str, type Value } from '@brine/value';
import { PillarError, RenderError } from '../errors.ts';
import { decryptConfiguredPaths } from './decrypt.ts';
import { mergeExternal } from './external/index.ts';
import { PillarFiles } from './files.ts';
import { mergePillar } from './merger.ts';
import { assignPillar, readPillarTop } from './top.ts';

/** The trees of the nth `git` entry of `ext_pillar`. */
export type GitTrees = (
  nth: number,
  asked: { saltenv: string | undefined; pillarenv: string | undefined },
) => { environment: string; files: FileSource }[];

const noGit: GitTrees = () => {
  throw new RenderError('it cannot be used here');
};

/** The entry is the minion's own, and may name any command or path, so only the operator can allow its kind. */
function withOnDemand(context: Context, external: Dict): Value {
  const allowed = context.options.on_demand_ext_pillar;
  for (const kind of Array.from(external.keys(), str)) {
    if (kind === 'git') throw new PillarError("pillar.ext cannot use 'git': name the remote in ext_pillar");
    if (!allowed.includes(kind)) throw new PillarError(`The option on_demand_ext_pillar does not allow '${kind}'`);
  }
  return [context.options.ext_pillar, external].flat();
}

function pillarOptions(context: Context, request: PillarRequest): Dict {
  const opts = deepCopy(context.opts);
  const saltenv = request.saltenv ?? (context.options.saltenv || undefined);
  const fromSaltenv = context.options.pillarenv_from_saltenv ? saltenv : undefined;
  opts.set('saltenv', saltenv ?? null);
  opts.set('pillarenv', request.pillarenv ?? fromSaltenv ?? (context.options.pillarenv || null));
  if (request.external) opts.set('ext_pillar', withOnDemand(context, request.external));
  return opts.set('minion_id', context.id);
}

/** These may hold the master's own credentials, with which a minion could read every pillar or accept keys. */
const KEPT_FROM_MINIONS =
  /^(gitfs_|git_pillar_|winrepo_|cache\.|etcd\.|nacl\.|(ext_pillar|master_tops|external_auth|schedule|vault|roster_defaults|ssh_(priv_)?passwd)$)/;

function sharedOptions(opts: Dict): Dict {
  const shared = new Dict([...opts].filter(([name]) => !KEPT_FROM_MINIONS.test(str(name))));
  return deepCopy(shared).set('saltversion', SALT_VERSION);
}

/** `known` is what templates and pillar matchers see while the files render. */
async function renderFiles(outer: Context, known: Dict): Promise<Dict> {
  const context = outer.derive({ pillar: deepCopy(known) });
  let pillar = new Dict();
  for (const assignment of await assignPillar(context)) {
    pillar = await new PillarFiles(context, assignment).mergeInto(pillar);
  }
  return pillar;
}

/** Each repository has a top file of its own, of which only its own environment counts. */
async function renderGit(context: Context, trees: ReturnType<GitTrees>): Promise<Dict> {
  let pillar = new Dict();
  for (const { environment, files } of trees) {
    const opts = context.opts.copy().set('pillarenv', environment);
    pillar = mergePillar(context, pillar, await renderFiles(context.derive({ files, opts }), new Dict()));
  }
  return pillar;
}

async function gather(context: Context, override: Dict, git: GitTrees): Promise<Dict> {
  const asked = { saltenv: context.options.saltenv || undefined, pillarenv: context.options.pillarenv || undefined };
  const fromGit = (nth: number): Promise<Dict> => renderGit(context, git(nth, asked));
  let pillar: Dict;
  if (context.options.ext_pillar_first) {
    const external = await mergeExternal(context, deepCopy(override), fromGit);
    pillar = mergePillar(context, external, await renderFiles(context, external));
  } else {
    // An override is the minion's own claim, so it has no say in which files the minion gets.
    const fromFiles = await renderFiles(context, new Dict());
    pillar = await mergeExternal(context, mergePillar(context, fromFiles, override), fromGit);
  }
  if (context.options.pillar_opts) pillar.set('master', sharedOptions(context.opts));
  pillar = mergePillar(context, pillar, override);
  await decryptConfiguredPaths(context, pillar);
  return pillar;
}

/**
 * One minion's whole pillar, or a PillarError. `context.files` is the pillar roots, and `context.opts` the options of
 * whoever renders, with the minion's id.
 */
export async function compilePillar(outer: Context, request: PillarRequest, git = noGit): Promise<CompiledPillar> {
  const override = request.override ?? new Dict();
  const context = outer.derive({
    opts: pillarOptions(outer, request),
    grains: deepCopy(outer.grains),
    pillar: new Dict(),
  });
  try {
    const data = await (request.onlyTop
      ? readPillarTop(context.derive({ pillar: new Dict() }))
      : gather(context, override, git));
    return { data, secrets: context.secrets.list() };
  } catch (cause) {
    if (!(cause instanceof BrineError)) throw cause;
    const lead = `The pillar of '${context.id}' failed to render: `;
    context.log.error(lead + cause.message);
    const told = cause instanceof RenderError && context.options.pillar_safe_render_error;
    throw new PillarError(context.secrets.mask(lead + (told ? cause.summary : cause.message)), { cause });
  }
}
