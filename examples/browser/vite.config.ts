import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vite';

const source = (path: string): string => fileURLToPath(new URL(`../../${path}`, import.meta.url));

export default defineConfig({
  // The built site works under any path.
  base: './',
  // The playground runs the library's source. An app that installs rxstorm needs no alias.
  resolve: {
    alias: [
      { find: /^rxstorm$/, replacement: source('index.ts') },
      { find: /^rxstorm\/workers$/, replacement: source('lib/workers/browser.ts') },
    ],
  },
  build: { license: { fileName: 'licenses.txt' } },
});
