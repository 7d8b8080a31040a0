import { type Context, compose, ExecutionError, type Plan, runChecked } from '@brine/sdk';
import { type Dict, toValue } from '@brine/value';
import { statOf } from '../shared/fs/paths.ts';
import { linkDestination } from '../shared/fs/write.ts';

const PARTS = ['user', 'role', 'type', 'range'] as const;

/** The parts of an SELinux label. What is left out stays as it is. */
export type Label = { [Part in (typeof PARTS)[number]]?: string | undefined };

export const partsOf = (label: Label): (typeof PARTS)[number][] => PARTS.filter((part) => label[part]);

/** `undefined` where the system has no labels. */
export async function labelText(context: Context, path: string): Promise<string | undefined> {
  const { code, stdout } = await context.exec(['stat', '-c', '%C', '--', path]);
  return code === 0 ? stdout.toString().trim() : undefined;
}

async function readLabel(context: Context, path: string): Promise<Label | undefined> {
  const [user, role, type, ...range] = (await labelText(context, path))?.split(':') ?? [];
  return type === undefined ? undefined : { user, role, type, range: range.join(':') };
}

/** Enters the label in the policy, so that it outlives a relabelling. The policy has no roles for files. */
async function persist(context: Context, path: string, { user, type, range }: Label): Promise<void> {
  const kind = type ?? (await readLabel(context, path))?.type;
  const options = Object.entries({ seuser: user, type: kind, range }).flatMap(([name, value]) =>
    value ? [`--${name}=${value}`] : [],
  );
  const rule = [...options, '--', path.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')];
  const { code } = await context.exec(['semanage', 'fcontext', '--add', ...rule]);
  if (code !== 0) await runChecked(context, ['semanage', 'fcontext', '--modify', ...rule]);
}

export async function setLabel(context: Context, path: string, label: Label, persistent: boolean): Promise<void> {
  if (persistent) await persist(context, linkDestination(path), label);
  await runChecked(context, ['chcon', ...partsOf(label).map((part) => `--${part}=${label[part]}`), '--', path]);
}

function differences(found: Label, wanted: Label): { Old: string; New: string } | undefined {
  const parts = partsOf(wanted).filter((part) => wanted[part] !== found[part]);
  const describe = (label: Label): string =>
    parts.map((part) => `${part.replace(/^./, (first) => first.toUpperCase())}: ${label[part]}`).join(' ');
  return parts.length === 0 ? undefined : { Old: describe(found), New: describe(wanted) };
}

/** Adds to a file's plan that the file gets a label, once it is written. */
export async function withLabel(context: Context, plan: Plan, path: string, wanted: Label): Promise<Plan> {
  if (plan.kind === 'failed' || partsOf(wanted).length === 0) return plan;
  const real = linkDestination(path);
  const found = statOf(real) && (await readLabel(context, real));
  const predicted = found && differences(found, wanted);
  if (found && !predicted) return plan;
  const including = (changes: Plan['changes'], selinux: typeof predicted): Dict => {
    const all = (toValue(changes ?? {}) as Dict).copy();
    return selinux ? all.set('selinux', toValue(selinux)) : all;
  };
  const comment = plan.kind === 'pending' ? plan.comment : `File ${path} selinux context to be updated`;
  return compose(comment, including(plan.changes, predicted), async (carryOut) => {
    const outcome = await carryOut(plan);
    try {
      const now = await readLabel(context, real);
      if (!now) throw new ExecutionError(`Failed to get selinux attributes: ${path} has no label. Is SELinux off?`);
      const made = differences(now, wanted);
      if (made) await setLabel(context, real, wanted, true);
      return { comment: `File ${path} updated`, changes: including(outcome.changes, made) };
    } catch (error) {
      if (!(error instanceof ExecutionError)) throw error;
      return { ...outcome, result: false, comment: error.message };
    }
  });
}
