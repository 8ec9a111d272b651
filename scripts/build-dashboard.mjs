// Puts the bundled page into dist, in place of the code that bundles it and of the page's own modules.
import { rmSync, writeFileSync } from 'node:fs';
import { tsImport } from 'tsx/esm/api';

const OUT = 'dist/lib/dashboard';

const { pageAssets } = await tsImport('../lib/dashboard/assets.ts', import.meta.url);
const assets = await pageAssets();
writeFileSync(
  `${OUT}/assets.js`,
  `export async function pageAssets() {\n  return ${JSON.stringify(assets)};\n}\n`,
);
writeFileSync(`${OUT}/LICENSES.txt`, assets['/licenses.txt'].text);
for (const folder of ['page', 'view']) rmSync(`${OUT}/${folder}`, { recursive: true, force: true });
