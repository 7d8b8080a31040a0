import { Dict, isDict, type Value } from '@brine/value';
import {
  asItem,
  type Declaration,
  describePlace,
  type Origin,
  readDeclaration,
  showDeclaration,
  slsOf,
  withPlace,
} from './declaration.ts';
import { throwIfAny } from './errors.ts';

/** What a set of SLS files declares, before any of it is applied to the rest: Salt's high data. */
export interface Tree {
  declarations: Map<string, Declaration>;
  extensions: Declaration[];
  excludes: Value[];
  /** Every SLS that was read, with or without states, and those that it includes. */
  includes: Map<string, string[]>;
  /** For an SLS, those of its includers that it includes in turn, at any depth. `includes` leaves these out. */
  mutual: Map<string, Set<string>>;
}

export function emptyTree(): Tree {
  return { declarations: new Map(), extensions: [], excludes: [], includes: new Map(), mutual: new Map() };
}

function addExtensions(tree: Tree, key: Value, written: Value, origin: Origin, problems: string[]): void {
  for (const extensions of key === 'extend' ? [written] : [written].flat()) {
    if (!isDict(extensions)) {
      const problem = `Extension value in SLS '${slsOf(origin)}' is not a dictionary`;
      problems.push(withPlace(problem, describePlace(origin, [key])));
    } else
      for (const [id, body] of extensions) tree.extensions.push(readDeclaration([key, id], body, origin, problems));
  }
}

/** Adds one file's data, but for its `include`, and gives the declarations that were new. */
export function addData(tree: Tree, data: Dict, origin: Origin, problems: string[]): Declaration[] {
  const added: Declaration[] = [];
  for (const [key, written] of data) {
    if (key === 'extend' || key === '__extend__') {
      addExtensions(tree, key, written, origin, problems);
    } else if (key === 'exclude' || key === '__exclude__') {
      if (Array.isArray(written)) tree.excludes = tree.excludes.concat(written);
      else {
        const problem = `Exclude Declaration in SLS ${slsOf(origin)} is not formed as a list`;
        problems.push(withPlace(problem, describePlace(origin, [key])));
      }
    } else if (key !== 'include' && !(typeof key === 'string' && key.startsWith('__'))) {
      const declaration = readDeclaration([key], written, origin, problems);
      const rival = tree.declarations.get(declaration.id);
      if (rival) {
        problems.push(
          'Detected conflicting IDs, SLS IDs need to be globally unique. ' +
            `The conflicting ID is '${rival.id}' and is found in ${rival.where()} and ${declaration.where()}`,
        );
      }
      tree.declarations.set(declaration.id, declaration);
      added.push(declaration);
    }
  }
  return added;
}

/** The tree of high data that came from no file. */
export function treeOf(high: Dict): Tree {
  const tree = emptyTree();
  const problems = high.has('include') ? ["High data cannot hold an 'include'"] : [];
  addData(tree, high, { sls: undefined, saltenv: undefined, includedFrom: [], locate: () => undefined }, problems);
  throwIfAny(problems);
  return tree;
}

export function showTree({ declarations, extensions, excludes }: Tree): Dict {
  const high = Dict.ordered(Array.from(declarations, ([id, declaration]) => [id, showDeclaration(declaration)]));
  const shown = extensions.map((extension) => {
    return asItem(extension.id, showDeclaration({ ...extension, origin: { ...extension.origin, includedFrom: [] } }));
  });
  if (shown.length > 0) high.set('__extend__', shown);
  if (excludes.length > 0) high.set('__exclude__', excludes);
  return high;
}
