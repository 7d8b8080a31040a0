// Fails if a folder of an app or a package is in a circle of imports. Type imports and lazy ones count too.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, sep } from 'node:path';
import { parseSync } from 'oxc-parser';

const isSource = (path) => /\.tsx?$/.test(path) && !/\.test\.ts$|\/testing\//.test(path);

function sourcesIn(group) {
  return readdirSync(group)
    .map((name) => join(group, name, 'src'))
    .flatMap((root) => readdirSync(root, { recursive: true }).map((path) => join(root, path)))
    .filter(isSource);
}

/** The file's imports of other files and of other packages, as paths from the repository's root. */
function importsOf(file) {
  const text = readFileSync(file, 'utf8');
  const { staticImports, staticExports, dynamicImports } = parseSync(file, text).module;
  const requests = [...staticImports, ...staticExports.flatMap(({ entries }) => entries), ...dynamicImports];
  return requests
    .flatMap(({ moduleRequest }) => (moduleRequest ? text.slice(moduleRequest.start + 1, moduleRequest.end - 1) : []))
    .flatMap((name) => {
      if (name.startsWith('@brine/')) return join('packages', name.split('/')[1]);
      return name.startsWith('.') ? join(dirname(file), name) : [];
    });
}

/** An import joins the two neighbours, files or folders, at which the paths part. */
function neighbours(from, to) {
  const [a, b] = [from, to].map((path) => path.split(sep));
  const depth = a.findIndex((part, index) => part !== b[index]) + 1;
  return [a, b].map((parts) => parts.slice(0, depth).join(sep));
}

/** By importer, then by imported: one import that shows it. */
const edges = new Map();
for (const file of ['apps', 'packages'].flatMap(sourcesIn)) {
  for (const imported of importsOf(file)) {
    const [from, to] = neighbours(file, imported);
    edges.set(from, (edges.get(from) ?? new Map()).set(to, `${file} imports ${imported}`));
  }
}

function shortestCircle(start) {
  const routes = new Map([[start, []]]);
  for (const [from, route] of routes) {
    for (const [to, example] of edges.get(from) ?? []) {
      if (to === start) return [...route, example];
      if (!routes.has(to)) routes.set(to, [...route, example]);
    }
  }
  return undefined;
}

for (const folder of [...edges.keys()].filter((path) => !/\.tsx?$/.test(path))) {
  const circle = shortestCircle(folder);
  if (!circle) continue;
  console.error(`${folder} is in a circle:\n  ${circle.join('\n  ')}`);
  process.exitCode = 1;
}
