import { SALT_VERSION } from '@brine/runtime';
import { defineFunction, type ExecutionFunction, type ExecutionModule, param } from '@brine/sdk';

const ELEMENTS = `hydrogen helium lithium beryllium boron carbon nitrogen oxygen fluorine neon sodium magnesium
  aluminium silicon phosphorus sulfur chlorine argon potassium calcium scandium titanium vanadium chromium manganese
  iron cobalt nickel copper zinc`.split(/\s+/);
/** From neon on, releases count up from 3000. */
const DATED = ['2014.1', '2014.7', '2015.5', '2015.8', '2016.3', '2016.11', '2017.7', '2018.3', '2019.2'];

const params = { name: param.text('The code name of a release, such as `Sodium`.') };

function releaseOf(name: string): string | null {
  const at = ELEMENTS.indexOf(name.toLowerCase());
  return at < 0 ? null : (DATED[at] ?? String(3000 + at - DATED.length));
}

function comparison(relation: string, sign: number): ExecutionFunction {
  return defineFunction({
    doc: `Whether the release that Brine stands for is ${relation} the named one. False for an unknown name.`,
    pure: true,
    params,
    run({ name }) {
      const release = releaseOf(name);
      return release !== null && Math.sign(Number.parseInt(SALT_VERSION, 10) - Number(release)) === sign;
    },
  });
}

export const saltVersionFunctions: ExecutionModule = {
  doc: "Salt's releases, by their code names.",
  onDevice: true,
  functions: {
    get_release_number: defineFunction({
      doc: 'The number of a release, or None.',
      pure: true,
      params,
      run: ({ name }) => releaseOf(name),
    }),
    equal: comparison('the same as', 0),
    greater_than: comparison('later than', 1),
    less_than: comparison('earlier than', -1),
  },
};
