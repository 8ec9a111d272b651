import { overhead } from './dashboard.mjs';

export default {
  needs: 'Chromium',
  races: {
    page: overhead(
      'word count, with the page open in Chromium on the same machine',
      async (url) => {
        const { chromium } = await import('playwright-core');
        const browser = await chromium.launch({
          executablePath: process.env.CHROMIUM ?? '/usr/bin/chromium',
        });
        const page = await browser.newPage();
        await page.goto(url);
        await page.locator('.node').first().waitFor();
        // A browser goes on starting up for a while, which is no cost of the page.
        await page.waitForTimeout(1500);
        return () =>
          page
            .locator('[data-status=finished]')
            .waitFor()
            .finally(() => browser.close());
      },
    ),
  },
};
