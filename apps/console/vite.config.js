import { defineConfig } from 'vite';

export default defineConfig({
  root: 'src',
  // salt-api may serve it below any prefix.
  base: './',
  logLevel: 'warn',
  build: {
    outDir: '../dist',
    emptyOutDir: true,
    // The content security policy allows no data: address.
    assetsInlineLimit: 0,
    license: { fileName: 'licenses.md' },
    // Libraries mark their modules 'use client', which matters only where a server renders React.
    rolldownOptions: { onLog: (level, log, report) => log.code !== 'MODULE_LEVEL_DIRECTIVE' && report(level, log) },
  },
});
