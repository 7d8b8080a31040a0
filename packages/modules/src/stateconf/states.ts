import { defineState, param, type StateModule, settled } from '@brine/sdk';

const set = defineState({
  doc: 'Does nothing. The `stateconf` renderer makes its arguments variables of the template.',
  params: { name: param.text('Not used.'), settings: param.keywords('Any settings.') },
  plan: () => settled(''),
});

export const stateconfStates: StateModule = {
  doc: 'Settings for the `stateconf` renderer.',
  onDevice: true,
  functions: { set, context: set },
};
