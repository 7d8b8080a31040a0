import axe from 'axe-core';
import type { Browser, Page } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';
import { credentialsOf } from './api.ts';

/** One person's browser at the console. A script's error, or a breach of the content security policy, fails the test. */
export class ConsoleUser {
  page: Page;
  /** Ends in `/console/`. */
  base: string;

  static async open(browser: Browser, address: string, options = {}) {
    const context = await browser.newContext(options);
    context.setDefaultTimeout(60_000);
    const user = new ConsoleUser();
    const faults = [];
    user.page = await context.newPage();
    user.page.on('pageerror', (error) => faults.push(error.stack));
    user.page.on('console', (message) => {
      if (!message.text().startsWith('Failed to load resource')) faults.push(message.text());
    });
    user.page.on('request', (request) => {
      if (new URL(request.url()).origin !== new URL(address).origin) faults.push(request.url());
    });
    onTestFinished(async () => {
      await context.close();
      expect(faults).toEqual([]);
    });
    await user.page.goto(address);
    user.base = user.page.url().split('#')[0];
    return user;
  }

  /** With the keyboard alone. */
  async signIn(name: string, password = credentialsOf(name).password) {
    await this.field('User').fill(name);
    await this.page.keyboard.press('Tab');
    await this.page.keyboard.type(password);
    await this.page.keyboard.press('Enter');
  }

  go = (path: string) => this.page.goto(`${this.base}#/${path}`);
  field = (label: string) => this.page.getByLabel(label, { exact: true });
  link = (name: string | RegExp) => this.page.getByRole('link', { name, exact: true }).first().click();
  press = (name: string) => this.page.getByRole('button', { name, exact: true }).first().click();
  inDialog = (name: string) => this.page.getByRole('dialog').getByRole('button', { name, exact: true }).click();
  text = async () => (await this.page.locator('body').innerText()).replace(/\s+/g, ' ');
  sees = (wanted: string | RegExp) => expect.poll(this.text).toMatch(wanted);
  /** The first cell with text of each row. */
  lists = (ids: string[]) =>
    expect.poll(() => this.page.locator('tbody tr > td.wide:nth-child(-n+2)').allInnerTexts()).toEqual(ids);

  /** Presses a button, and then the one in its dialog. */
  async confirm(name: string, verb = name) {
    await this.press(name);
    await this.inDialog(verb);
  }

  /** The rules of axe-core, in both themes, and that nothing but a table is wider than a phone. */
  async checkAccessibility() {
    const { page } = this;
    await expect.poll(() => page.locator('[aria-busy=true], .loading').count()).toBe(0);
    if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
    const run = (options) =>
      page.evaluate(`axe.run(${JSON.stringify({ preload: false, ...options })}).then(({ violations }) =>
        violations.flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => [id, html, failureSummary])))`);
    expect(await run({}), page.url()).toEqual([]);
    const size = page.viewportSize();
    await page.emulateMedia({ colorScheme: 'dark' });
    await page.setViewportSize({ width: 360, height: 2000 });
    expect(await run({ runOnly: ['color-contrast'] }), page.url()).toEqual([]);
    expect(await page.evaluate('document.documentElement.scrollWidth'), page.url()).toBeLessThanOrEqual(360);
    await page.emulateMedia({ colorScheme: 'light' });
    await page.setViewportSize(size);
  }
}
