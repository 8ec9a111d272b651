import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { stormJars } from '../../scripts/storm/java.mjs';

test('STORM_HOME may be relative, and must hold a release', () => {
  const home = mkdtempSync(join(tmpdir(), 'rxstorm-home-'));
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(home, { recursive: true });
  });
  vi.stubEnv('STORM_HOME', relative('.', home));
  expect(stormJars).toThrow(/STORM_HOME must be .* no storm-server jar/);
  mkdirSync(join(home, 'lib'));
  writeFileSync(join(home, 'lib', 'storm-server-2.8.3.jar'), '');
  expect(stormJars()).toBe(join(home, 'lib'));
});
