import type { Argument, Declaration, Views } from '@brine/protocol/views';
import { type ReactNode, type SubmitEvent, useCallback, useEffect, useRef, useState } from 'react';
import { type Params, readView, request, startJob, toQuery, useReading, useView } from '../lib/api.ts';
import { type Filled, fill, refuseMasks, toRequest } from '../lib/arguments.ts';
import { useAttempt, useSettled } from '../lib/hooks.ts';
import { go, href, jobHref, useRoute } from '../lib/route.ts';
import { type Target, targetOf } from '../lib/targets.ts';
import { counted, figure } from '../lib/words.ts';
import { Card, Head, MemberList } from '../parts/basics.tsx';
import { Dialog, fieldsOf, Input, Labelled } from '../parts/controls.tsx';
import { Loaded, Problem } from '../parts/loaded.tsx';
import { RolloutFields } from '../parts/rollout-fields.tsx';

const TARGET_TYPES = [
  'compound',
  'glob',
  'list',
  'grain',
  'pcre',
  'grain_pcre',
  'pillar',
  'pillar_pcre',
  'pillar_exact',
  'ipcidr',
  'nodegroup',
];
const PARAMS_AT_FIRST = 2;
const FUNCTION = /^\w+\.\w+$/;

type Param = Declaration['params'][number];

interface Start extends Target {
  fun: string;
  given: Argument[];
  spread?: Record<string, string>;
  /** The parameter that names the job which `given` is from. */
  origin?: Params;
}

/** A dry run goes to all at once. The batch and waves of its form wait here for the real run, by its jid. */
const spreadsOfDryRuns = new Map<string, Record<string, string>>();

const readDeclaration = async (fun: string): Promise<Declaration | null> =>
  FUNCTION.test(fun) ? request(`functions/${fun}`) : null;

function Matches({ tgt, tgt_type }: Target): ReactNode {
  return (
    <Loaded view={useView('targets', { tgt, tgt_type })}>
      {(found) => (
        <>
          <strong role="status">
            {found.count === 0
              ? 'No minion matches'
              : `${counted(found.count, 'minion')}, ${figure(found.online)} online`}
          </strong>
          <MemberList {...found} />
          {found.isBeyondRules && (
            <p className="muted">It also matches minions that your rules do not cover, so a job would be refused.</p>
          )}
        </>
      )}
    </Loaded>
  );
}

function ParamField({ param, value, set }: { param: Param; value: string; set(value: string): void }): ReactNode {
  const { name, type, doc, required, secret, fallback } = param;
  const choices = type === 'boolean' ? ['true', 'false'] : type.includes(' | ') ? type.split(' | ') : undefined;
  const shared = { value, required, onChange: ({ target }: { target: { value: string } }) => set(target.value) };
  const hint = `${doc.replaceAll('`', '')}${choices || type === 'text' ? '' : ` (${type})`}`;
  return (
    <Labelled label={name} hint={hint}>
      {(props) => {
        if (secret) return <input type="password" autoComplete="new-password" {...props} {...shared} />;
        if (!choices)
          return (
            <textarea className="mono" rows={1} spellCheck={false} placeholder={fallback} {...props} {...shared} />
          );
        return (
          <select {...props} {...shared}>
            <option value="">{fallback ? `Default: ${fallback}` : 'Default'}</option>
            {[...new Set([...choices, value])].map((choice) => choice && <option key={choice}>{choice}</option>)}
          </select>
        );
      }}
    </Labelled>
  );
}

function ArgumentFields({
  params,
  filled,
  setFilled,
}: {
  params: Param[];
  filled: Filled;
  setFilled(filled: Filled): void;
}): ReactNode {
  // What a job was given stays in sight, and nothing moves while it is being typed in.
  const [given] = useState(filled);
  const named = params.filter(({ role }) => role === 'named');
  const isFirst = (param: Param): boolean =>
    param.required || named.indexOf(param) < PARAMS_AT_FIRST || param.name in given.values;
  const field = (param: Param): ReactNode => (
    <ParamField
      key={param.name}
      param={param}
      value={filled.values[param.name] ?? ''}
      set={(value) => setFilled({ ...filled, values: { ...filled.values, [param.name]: value } })}
    />
  );
  const rest = params.find(({ role }) => role === 'rest');
  const lines = (
    <Labelled
      label="Further arguments"
      hint={`${rest?.doc.replaceAll('`', '') ?? ''} One a line, as a value or as name=value.`}
    >
      {(props) => (
        <textarea
          className="mono"
          rows={2}
          spellCheck={false}
          {...props}
          value={filled.lines}
          onChange={({ target }) => setFilled({ ...filled, lines: target.value })}
        />
      )}
    </Labelled>
  );
  const others = named.filter((param) => !isFirst(param));
  const showsLines = others.length === 0 || rest !== undefined || given.lines !== '';
  return (
    <>
      {named.filter(isFirst).map(field)}
      {showsLines && lines}
      {others.length > 0 && (
        <details>
          <summary>{counted(others.length, 'other argument')}</summary>
          <div className="grid">
            {others.map(field)}
            {!showsLines && lines}
          </div>
        </details>
      )}
    </>
  );
}

interface RunFormProps {
  start: Start;
  declared: Declaration | null;
  /** Is told the form's address. */
  onChange(params: Params): void;
}

function RunForm({ start, declared, onChange }: RunFormProps): ReactNode {
  const [tgt, setTarget] = useState(start.tgt);
  const [tgt_type, setType] = useState(start.tgt_type);
  const [typed, setTyped] = useState(start.fun);
  const fun = typed.trim();
  const [form, setForm] = useState({ fun, filled: fill(start.given, declared?.params ?? []) });
  const [asking, setAsking] = useState<{ job: object; found: Views['targets'] }>();
  const { isBusy, error, attempt } = useAttempt();
  const names = useReading(['functions'], () => request<string[]>('functions')).data ?? [];
  const reading = useReading(['function', fun], () => readDeclaration(fun));
  const declaration = fun === start.fun ? declared : reading.isOutdated ? undefined : reading.data;
  const params = declaration?.params ?? [];
  const filled = form.fun === fun ? form.filled : { values: {}, lines: '' };
  const settledTarget = useSettled(tgt);
  const settledFun = useSettled(fun);
  // Arguments stay out of the address, as they may be secret.
  useEffect(() => {
    if (location.hash.startsWith(href('run')))
      onChange({ ...(settledFun === start.fun && start.origin), tgt: settledTarget, tgt_type, fun: settledFun });
  }, [settledTarget, tgt_type, settledFun, start, onChange]);

  const run = async (job: object): Promise<void> => go(jobHref(await startJob(job)));
  function submit(event: SubmitEvent<HTMLFormElement>): void {
    event.preventDefault();
    const isDry = event.nativeEvent.submitter?.dataset.dry !== undefined;
    const spread = fieldsOf(event.currentTarget);
    void attempt(async () => {
      refuseMasks([tgt, ...Object.values(spread)]);
      const values = isDry ? { ...filled.values, test: 'true' } : filled.values;
      const { arg, kwarg } = toRequest({ ...filled, values }, params);
      const job = { tgt, tgt_type, fun, arg, kwarg, follow: true };
      if (isDry) {
        // It outranks a `test` among the further arguments.
        const jid = await startJob({ ...job, kwarg: { ...kwarg, test: true } });
        spreadsOfDryRuns.set(jid, spread);
        return go(jobHref(jid));
      }
      const found = await readView('targets', { tgt, tgt_type });
      if (found.count > 1) setAsking({ job: { ...spread, ...job }, found });
      else await run({ ...spread, ...job });
    });
  }

  const isReady = !isBusy && declaration !== undefined;
  return (
    <>
      <form className="split" onSubmit={submit}>
        <div className="card">
          <div className="filters">
            <Input
              label="Target"
              className="mono"
              placeholder="web* and G@os:Debian"
              required
              value={tgt}
              onChange={({ target }) => setTarget(target.value)}
            />
            <Labelled label="Kind of target">
              {(props) => (
                <select {...props} value={tgt_type} onChange={({ target }) => setType(target.value)}>
                  {[...new Set([...TARGET_TYPES, tgt_type])].map((type) => (
                    <option key={type}>{type}</option>
                  ))}
                </select>
              )}
            </Labelled>
          </div>
          <Input
            label="Function"
            className="mono"
            list="functions"
            placeholder="state.apply"
            required
            value={typed}
            onChange={({ target }) => setTyped(target.value)}
            hint={
              declaration?.doc.replaceAll('`', '') ??
              (declaration === null &&
                FUNCTION.test(fun) &&
                'It is not built in, so there is no form for it. A minion may have it all the same.')
            }
          />
          <datalist id="functions">
            {names
              .filter((name) => name.includes(fun))
              .slice(0, 100)
              .map((name) => (
                <option key={name} value={name} />
              ))}
          </datalist>
          {declaration !== undefined && FUNCTION.test(fun) && (
            <ArgumentFields
              key={fun}
              params={params}
              filled={filled}
              setFilled={(next) => setForm({ fun, filled: next })}
            />
          )}
          <RolloutFields given={start.spread} />
          {(error ?? reading.error) && <Problem error={(error ?? reading.error) as Error} />}
          <div className="row end">
            {/* It comes first, so that Enter does the harmless thing. */}
            {params.some(({ name, role }) => name === 'test' && role === 'named') && (
              <button type="submit" data-dry disabled={!isReady}>
                Dry run
              </button>
            )}
            <button type="submit" className="primary" disabled={!isReady}>
              Run
            </button>
          </div>
        </div>
        <Card title="Matches">
          {settledTarget.trim() ? (
            <Matches tgt={settledTarget} tgt_type={tgt_type} />
          ) : (
            <p className="muted">Type a target to see which minions it takes in.</p>
          )}
        </Card>
      </form>
      {asking && (
        <Dialog
          title={`Run ${fun} on ${counted(asking.found.count, 'minion')}?`}
          verb="Run"
          run={() => run(asking.job)}
          onClose={() => setAsking(undefined)}
        >
          <p>{'batch' in asking.job || 'waves' in asking.job ? 'They get it in turn.' : 'They all get it at once.'}</p>
          <MemberList {...asking.found} />
        </Dialog>
      )}
    </>
  );
}

/** `again` and `undo` name a job to start from. Nothing runs until the form is sent. */
async function readStart({ again, undo, without, tgt = '', tgt_type = 'compound', fun = '' }: Params): Promise<Start> {
  const jid = again ?? undo;
  if (!jid) return { tgt, tgt_type, fun, given: [] };
  const job = await readView('again', { jid });
  const first = Array.isArray(job.target) ? targetOf(job.target) : { tgt: job.target, tgt_type: job.targetType };
  const target = tgt ? { tgt, tgt_type } : first;
  if (undo) return { ...target, origin: { undo }, fun: 'state.undo', given: [{ text: jid, isText: true }] };
  const given = job.arguments.filter(({ name }) => name === undefined || name !== without);
  return {
    ...target,
    origin: { again, without },
    fun: job.fun,
    given,
    spread: spreadsOfDryRuns.get(jid) ?? job.spread,
  };
}

function Started({ params, onChange }: { params: Params; onChange: RunFormProps['onChange'] }): ReactNode {
  const view = useReading(['start', params], async () => {
    const start = await readStart(params);
    return { start, declared: await readDeclaration(start.fun) };
  });
  return (
    <>
      <Head
        title="Run"
        note={params.undo ? 'Do a dry run to see what would be put back.' : 'Call a function on some minions.'}
      />
      <Loaded view={view}>{(first) => <RunForm {...first} onChange={onChange} />}</Loaded>
    </>
  );
}

/** The form writes to the address, and begins anew only at one that it did not write. */
export function Run(): ReactNode {
  const { params } = useRoute();
  const [first, setFirst] = useState({ params, round: 0 });
  const written = useRef(toQuery(params));
  if (toQuery(params) !== written.current) {
    written.current = toQuery(params);
    setFirst({ params, round: first.round + 1 });
  }
  const write = useCallback((next: Params) => {
    written.current = toQuery(next);
    location.replace(href('run', next));
  }, []);
  return <Started key={first.round} params={first.params} onChange={write} />;
}
