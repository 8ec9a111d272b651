const PATHS = ['/', '/search', '/cart', '/checkout', '/orders', '/help'];
const START = Date.UTC(2025, 2, 4);

/** Made-up lines, a few to the second. One request in ten is slow, and so is logged out of order. */
export function* logLines(count: number): Generator<string> {
  let seed = 1;
  const below = (limit: number): number => {
    seed = (Math.imul(seed, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((seed / 2 ** 32) * limit);
  };
  for (let index = 0; index < count; index++) {
    const duration = below(10) === 0 ? below(50_000) : below(200);
    const [, day, month, year, clock] = new Date(START + index * 250 - duration)
      .toUTCString()
      .split(' ');
    const visitor = `2001:db8::${below(1 + below(4000)).toString(16)}`;
    const path = PATHS[below(PATHS.length)]!;
    const status = below(path === '/checkout' ? 10 : 100) === 0 ? 503 : 200;
    yield `${visitor} - - [${day}/${month}/${year}:${clock} +0000] "GET ${path} HTTP/1.1" ${status} ${below(9000)} "-" "Mozilla/5.0"\n`;
  }
}
