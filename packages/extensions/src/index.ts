export { extensionFiles, extensionNames, extensionStamps, saltPythonOf, virtualNames } from './folders.ts';
export { type ExtensionHost, JobExtensions } from './job.ts';
export { hasSaltHelper, saltSideScript } from './python-files.ts';

/** For a main thread: the socket of this process's Python, which is started on first use. */
export const pythonSocket = async (saltPython?: string): Promise<string> =>
  (await import('./python-server.ts')).serverSocket(saltPython);
