import { servePython } from '@brine/client/python-bridge';
import { runCommand } from '@brine/command';

void runCommand('brine', servePython);
