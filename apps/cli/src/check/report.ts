import { HELD_BACK } from './blocked-functions.ts';
import { ANOTHER_ROOT, counted, describeFinding, describePlace, type Finding } from './findings.ts';
import type { Lack } from './inventory.ts';
import type { Standing } from './provided.ts';

type Verdict = 'go' | 'no-go' | 'undecided';

export interface Report {
  verdict: Verdict;
  /** The rows of `lacks` and the findings that block the move. */
  blockers: number;
  errors: number;
  warnings: number;
  unchecked: number;
  minions: string[];
  guessedGrains: boolean;
  unrendered: string[];
  /** What the check settled by itself, such as the roots. */
  notes: string[];
  lacks: (Lack & { blocks: boolean })[];
  findings: Finding[];
}

const STANDINGS: Record<Standing, [saltPython: string, move: string]> = {
  displaces: ['no', 'blocks: it would remove Brine'],
  lacking: ['no', 'blocks'],
  coverable: ['would cover', 'blocks'],
  foreign: ['if installed', "not in Salt's releases"],
  misspelt: ['no', 'a slip, wrong in Salt too'],
  covered: ['covers', 'fine'],
  stays: ['no', "keeps Salt's minion"],
};

const MAX_PLACES = 3;

const isAbout = (lacks: Lack[], finding: Finding): boolean =>
  lacks.some(
    ({ name, places }) =>
      finding.message.includes(`'${name}'`) || places.some((place) => describePlace(place) === describePlace(finding)),
  );

/** Salt checks the type of few arguments, and may do something with a value that Brine refuses. */
const REFUSED_VALUE = /^The argument '[^']*' of \S+ must /;

/** Parts the errors that do not block into those that Salt has too, and those of which that is not known. */
function errorsOf({ lacks, findings }: Pick<Report, 'lacks' | 'findings'>): { old: Finding[]; doubtful: Finding[] } {
  const names = lacks.filter(({ standing }) => standing === 'foreign');
  const errors = findings.filter(({ severity, blocks }) => severity === 'error' && !blocks);
  const isDoubtful = (one: Finding): boolean =>
    isAbout(names, one) || one.message.endsWith(ANOTHER_ROOT) || REFUSED_VALUE.test(one.message);
  return { old: errors.filter((one) => !isDoubtful(one)), doubtful: errors.filter(isDoubtful) };
}

export function reportOf(
  found: Lack[],
  findings: Finding[],
  rest: Pick<Report, 'minions' | 'guessedGrains' | 'unrendered' | 'notes'>,
): Report {
  const lacks = found.map((lack) => ({ ...lack, blocks: STANDINGS[lack.standing][1].startsWith('blocks') }));
  const count = (wanted: Finding['severity']): number => findings.filter(({ severity }) => severity === wanted).length;
  const rows = lacks.filter(({ blocks }) => blocks);
  // A render that meets what a row names has found nothing new.
  const blockers = rows.length + findings.filter((one) => one.blocks && !isAbout(rows, one)).length;
  const unchecked = count('unchecked');
  const { doubtful } = errorsOf({ lacks, findings });
  const isOpen = unchecked + doubtful.length > 0 || lacks.some(({ standing }) => standing === 'foreign');
  const verdict = blockers > 0 ? 'no-go' : isOpen ? 'undecided' : 'go';
  return { verdict, blockers, errors: count('error'), warnings: count('warning'), unchecked, ...rest, lacks, findings };
}

function tableOf(lacks: Lack[]): string[] {
  const rows = lacks.map(({ kind, name, standing, places }) => [
    kind,
    name,
    String(places.length),
    ...STANDINGS[standing],
    places[0] ? describePlace(places[0]) : '',
  ]);
  const table = [['KIND', 'NAME', 'USES', 'SALT_PYTHON', 'THE MOVE', 'FIRST USE'], ...rows];
  const widths = table[0]?.map((_, column) => Math.max(...table.map((row) => row[column]?.length ?? 0))) ?? [];
  const lineOf = (row: string[]): string => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('  ');
  return rows.length > 0 ? table.map((row) => lineOf(row).trimEnd()) : [];
}

/** Findings that differ only in the name that they could not judge have one remedy. */
const causeOf = ({ severity, message }: Finding): string =>
  severity === 'unchecked' ? message.replace(new RegExp(`.*${HELD_BACK}|'[^']*'`, 'g'), '') : message;

/** Shows the first few of each cause. */
function briefly(findings: Finding[]): string[] {
  const byCause = new Map<string, Finding[]>();
  for (const finding of findings) {
    const alike = byCause.get(causeOf(finding)) ?? [];
    alike.push(finding);
    byCause.set(causeOf(finding), alike);
  }
  return [...byCause.values()].flatMap((alike) => [
    ...alike.slice(0, MAX_PLACES).map(describeFinding),
    ...(alike.length > MAX_PLACES
      ? [`    and ${alike.length - MAX_PLACES} more like these, which --out=json lists`]
      : []),
  ]);
}

function verdictOf({ verdict, blockers, unchecked, lacks, findings }: Report): string {
  const errors = errorsOf({ lacks, findings });
  const old = errors.old.length;
  const besides = old > 0 ? ` The move neither causes nor mends the ${counted(old, 'error')} that Salt has too.` : '';
  if (verdict === 'go') return `go. Nothing blocks the move.${besides} Prove it on a few hosts with 'brine compare'.`;
  if (verdict === 'no-go') {
    const coverable = lacks.filter(({ standing }) => standing === 'coverable').length;
    const remedy = coverable > 0 ? ` salt_python would cover ${coverable}.` : '';
    return `no-go. ${counted(blockers, 'thing')} ${blockers === 1 ? 'blocks' : 'block'} the move.${remedy}${besides}`;
  }
  const foreign = lacks.filter(({ standing }) => standing === 'foreign').length;
  const open = [
    errors.doubtful.length > 0 && `${counted(errors.doubtful.length, 'error')} may not be Salt's too`,
    unchecked > 0 && `${counted(unchecked, 'thing')} could not be checked`,
    foreign > 0 && `${counted(foreign, 'name')} may be from an extension or a root that the check did not see`,
  ];
  return `undecided. Nothing that was checked blocks the move, but ${open.filter(Boolean).join(', and ')}.${besides} 'brine compare' on the hosts settles it.`;
}

export function describeReport(report: Report, blockersOnly: boolean): string {
  const { lacks, minions, unrendered, guessedGrains } = report;
  const findings = report.findings.map((finding) => (minions.length > 1 ? finding : { ...finding, minions: [] }));
  const of = (severity: Finding['severity']): Finding[] =>
    blockersOnly ? [] : findings.filter((finding) => finding.severity === severity && !finding.blocks);
  const { old, doubtful } = errorsOf({ lacks, findings: of('error') });
  const named = lacks.filter(({ kind }) => kind !== 'option');
  const repeatsTable = (one: Finding): boolean => one.minions.length === 0 && isAbout(named, one);
  const sections: [title: string, lines: string[]][] = [
    ['What the site names and Brine lacks', tableOf(lacks)],
    ['Blocks the move', briefly(findings.filter((one) => one.blocks && !repeatsTable(one)))],
    ['May work under Salt, with an extension, another root or a laxer reading', briefly(doubtful)],
    ['Already wrong under Salt', old.map(describeFinding)],
    ['Not checked', briefly(of('unchecked'))],
    ['Warnings', briefly(of('warning'))],
  ];
  const tally = `${counted(report.errors, 'error')}, ${counted(report.warnings, 'warning')}, ${report.unchecked} unchecked`;
  const ending = [
    guessedGrains && "No grains were known, so this machine's were used. See --grains and --minions.",
    unrendered.length > 0 &&
      `Only the syntax and the names were checked of ${counted(unrendered.length, 'SLS file')} that no render reached. See --sls.`,
    `${tally}, for ${counted(minions.length, 'minion')}.`,
    `Verdict: ${verdictOf(report)}`,
  ];
  const blocks = [
    report.notes,
    ...sections.map(([title, lines]) => (lines.length > 0 ? [`${title}:`, ...lines] : [])),
    ending.filter(Boolean),
  ];
  return blocks.flatMap((lines) => (lines.length > 0 ? lines.join('\n') : [])).join('\n\n');
}
