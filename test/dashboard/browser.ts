import { chromium, type Browser } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { PATIENT } from './support.ts';

export const CHROMIUM = process.env.CHROMIUM ?? '/usr/bin/chromium';

/** Gives a file's tests pages of Chromium. A page that throws or leaves loopback fails its test. */
export function useChromium() {
  let browser: Browser;
  beforeAll(async () => void (browser = await chromium.launch({ executablePath: CHROMIUM })));
  afterAll(() => browser.close());
  return async (options = {}) => {
    const page = await browser.newPage({ viewport: { width: 1280, height: 1000 }, ...options });
    const faults: string[] = [];
    page.setDefaultTimeout(PATIENT.timeout);
    page.on('pageerror', (error) => faults.push(error.stack));
    page.on(
      'console',
      (message) => /Content Security/.test(message.text()) && faults.push(message.text()),
    );
    page.on(
      'request',
      (request) =>
        /^(http:\/\/127\.0\.0\.1:|data:|blob:)/.test(request.url()) || faults.push(request.url()),
    );
    onTestFinished(async () => {
      await page.close();
      expect(faults).toEqual([]);
    });
    return {
      page,
      button: (name) => page.getByRole('button', { name, exact: true }),
      stat: (label, within = 'body') =>
        page.locator(`${within} [data-stat="${label}"] .value`).textContent(),
      texts: (selector) => page.locator(selector).allTextContents(),
      overflows: () => page.evaluate(() => document.documentElement.scrollWidth > innerWidth),
    };
  };
}

export const eventually = (read) => expect.poll(read, { ...PATIENT, interval: 50 });
export const toNumber = (text) => Number.parseFloat(text.replaceAll(',', ''));
