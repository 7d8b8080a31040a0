import { type Context, defineMemo } from '@brine/sdk';

const planning = defineMemo(() => ({ isOn: false }));

/** Whether this is the dry run that makes or checks a saved plan. */
export const isPlanning = (context: Context): boolean => planning.get(context).isOn;

export async function whilePlanning<T>(context: Context, work: () => Promise<T>): Promise<T> {
  planning.get(context).isOn = true;
  try {
    return await work();
  } finally {
    planning.get(context).isOn = false;
  }
}
