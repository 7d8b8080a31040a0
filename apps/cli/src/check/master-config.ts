// What a master finds out only as it starts, or as an event comes. Each question is put to the code that it uses then.
import { loadApiConfig } from '@brine/config';
import { apiCredentials, stockMinionObstacles } from '@brine/config/obstacles';
import { type Rule, readReactorFiles, readRules } from '@brine/execution/reactor-rules';
import { checkSyntax } from '@brine/render';
import { Dict, messageOf } from '@brine/value';
import { type Findings, partMessage } from './findings.ts';
import type { Inventory } from './inventory.ts';
import { OfflineRender } from './offline-render.ts';
import type { Site } from './site.ts';
import { problemOf } from './states.ts';

export async function checkMasterConfig(site: Site, findings: Findings, inventory: Inventory): Promise<void> {
  const { master, report, request } = site.master;
  const placeOf = (option: string) => partMessage(report.placeOf(option));
  const block = (option: string, message: string): void => findings.block({ ...placeOf(option), message });

  // A master that has just moved serves Salt's minions, and one that has had `salt_minions` taken out has none left.
  if (master.settings.salt_minions || !site.isBrineMaster) {
    for (const { option, message } of stockMinionObstacles(master)) block(option, message);
  }
  if (master.settings.rest_cherrypy) {
    const problem = await problemOf(async () => apiCredentials((await loadApiConfig(request)).settings.api));
    if (problem) block('rest_cherrypy', problem);
  }

  const rules = await readRules(master.settings.reactor).catch((error): Rule[] => {
    block('reactor', messageOf(error));
    return [];
  });
  const anyone = { id: '', grains: new Dict(), guessed: false };
  const render = new OfflineRender(site, anyone, findings, { data: new Dict(), secrets: [] });
  for (const { pattern, files } of rules) {
    for (const name of files) {
      if (site.partial && name.startsWith('salt://')) continue;
      const found = await readReactorFiles(name, site.files).catch((error) => {
        block('reactor', `The reactor file ${name}, for '${pattern}', cannot be read: ${messageOf(error)}.`);
        return [];
      });
      // Those in the tree are read with the rest of it.
      for (const { path, text } of name.startsWith('salt://') ? [] : found) {
        await inventory.readSls(path, text);
        const problem = await problemOf(() => checkSyntax(render.context, { path, text, saltenv: 'base' }));
        if (problem) await render.report('error', problem);
      }
    }
  }
  await render.finish();
}
