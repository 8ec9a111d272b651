import { existsSync, readFileSync } from 'node:fs';
import { dirname, extname, join } from 'node:path';

/** Whether Node, or TypeScript on its behalf, takes the file for CommonJS. */
export function isCommonJs(path: string): boolean {
  const extension = extname(path);
  if (extension.startsWith('.m')) return false;
  if (extension.startsWith('.c')) return true;
  for (let folder = dirname(path); ; folder = dirname(folder)) {
    const manifest = join(folder, 'package.json');
    if (existsSync(manifest)) {
      const text = new TextDecoder().decode(readFileSync(manifest));
      return (JSON.parse(text) as { type?: string }).type !== 'module';
    }
    if (folder === dirname(folder)) return true;
  }
}

export function isTypeScript(path: string): boolean {
  return /\.([cm]?ts|tsx)$/.test(path);
}

/** Node runs neither TypeScript nor, without complaint, `import` in a CommonJS project's `.js`. */
export function needsCompiling(path: string): boolean {
  if (isTypeScript(path)) return true;
  if (extname(path) !== '.js' || !isCommonJs(path)) return false;
  return /^[ \t\uFEFF]*(import|export)[\s{*'"]/m.test(readFileSync(path, 'utf8'));
}
