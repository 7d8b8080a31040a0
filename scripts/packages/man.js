// Man pages, from what each command's --help says of its flags.
import { join } from 'node:path';
import { bin, run, version } from './files.js';

const SUMMARIES = {
  brine: 'check, plan, roll out and look after a fleet',
  salt: 'run a function on minions',
  'salt-api': "serve the master's REST API",
  'salt-call': 'run a function on this minion',
  'salt-cp': 'copy files to minions',
  'salt-key': "list, accept and delete minions' keys",
  'salt-master': 'run the master',
  'salt-minion': 'run the minion',
  'salt-proxy': 'run minions that stand for devices',
  'salt-run': 'run a function on the master',
  'salt-ssh': 'run a function on hosts over SSH, without a minion',
};

/** A heading such as `Options:`, a term with its text beside it or on the next line, or any other line. */
const HELP_PART = /^(?<heading>\w[\w ]*):$|^ {2}(?<term>\S.*?)(?: {2,}|\n {4,})(?<text>\S.*)$|^(?<other>.+)$/gm;

const roff = (text) =>
  text.replaceAll('\\', '\\e').replaceAll('-', '\\-').replaceAll("'", '\\(aq').replace(/^\./, '\\&.');

function pageOf(name, summary, help, related) {
  const lines = [
    `.TH ${roff(name.toUpperCase())} 1 "" "Brine ${version}"`,
    '.SH NAME',
    `${roff(name)} \\- ${roff(summary)}`,
  ];
  for (const { groups } of help.replace(/^Usage: /, 'Synopsis:\n').matchAll(HELP_PART)) {
    if (groups.heading) lines.push(`.SH ${groups.heading.toUpperCase()}`);
    else if (groups.term) lines.push('.TP', `\\fB${roff(groups.term)}\\fR`, roff(groups.text));
    else lines.push(roff(groups.other.trim()), '.br');
  }
  const references = related.filter((other) => other !== name).map((other) => `\\fB${roff(other)}\\fR(1)`);
  lines.push('.SH SEE ALSO', '.nh', '.ad l', references.join(', '), '.PP', 'The manual is in /usr/share/doc/brine.');
  return `${lines.join('\n')}\n`;
}

/** By name, the page of each command and of each of `brine`'s. */
export function manPages(node, program) {
  const helpOf = (command, ...words) => run(node, [join(program, bin[command]), ...words, '--help']);
  const parts = Array.from(helpOf('brine').matchAll(/^ {2}(\S+) +(.*)/gm), ([, word, summary]) => ({ word, summary }));
  const commands = Object.keys(bin);
  const pages = new Map();
  for (const name of commands) {
    const related = name === 'brine' ? [...parts.map(({ word }) => `brine-${word}`), ...commands] : commands;
    pages.set(name, pageOf(name, SUMMARIES[name], helpOf(name), related));
  }
  for (const { word, summary } of parts)
    pages.set(`brine-${word}`, pageOf(`brine-${word}`, summary, helpOf('brine', word), ['brine']));
  return pages;
}
