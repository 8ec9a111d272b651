import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { childPath, NO_PATH, Origin, passingOrigin, ROOT } from '../../lib/storm/task/identity.ts';
import { Ledger } from '../../lib/storm/task/ledger.ts';
import { Outbox, type Shipment } from '../../lib/storm/task/outbox.ts';
import { decodeBatch, encodeBatch } from '../../lib/storm/task/parcel.ts';
import { NO_REPLAY } from '../../lib/tuple/policy.ts';
import { NOBODY, Tree } from '../../lib/tuple/tree.ts';

const label = (sending: string, floor = 0, epoch = 'a') => ({
  sender: 's',
  origin: passingOrigin('s', epoch),
  sending,
  floor,
  stalled: false,
});

test('different emits have different paths, however deep or wide', () => {
  const indexes = fc.array(fc.oneof(fc.nat(3), fc.nat(2 ** 30)), { maxLength: 40, size: 'max' });
  const paths = new Map<unknown, string>();
  fc.assert(
    fc.property(indexes, (list) => {
      for (let length = 0; length <= list.length; length++) {
        const prefix = list.slice(0, length);
        const path = prefix.reduce(childPath, ROOT);
        expect(paths.get(path) ?? prefix.join()).toBe(prefix.join());
        paths.set(path, prefix.join());
      }
    }),
    { seed: 1, numRuns: 100 },
  );
});

test('a batch comes back as it went, in whichever form it takes', () => {
  const text = fc.string({
    unit: fc.constantFrom('a', '.', '\x1f', '\ufeff', 'é', '😀', '\ud83d'),
    maxLength: 3,
  });
  const row = fc.tuple(
    fc.oneof(fc.nat(40_000), fc.maxSafeNat()),
    fc.oneof(fc.nat(70_000), fc.constant('9.1')),
    fc.oneof({ arbitrary: text, weight: 5 }, { arbitrary: fc.double(), weight: 1 }),
  );
  fc.assert(
    fc.property(fc.array(row, { maxLength: 3 }), (rows) => {
      const batch = {
        seqs: rows.map(([seq]) => seq),
        paths: rows.map(([, path]) => path),
        values: rows.map(([, , value]) => value),
      };
      const body = encodeBatch(batch);
      expect(body).toMatch(/^[\w.-]+$/);
      expect(decodeBatch(body)).toEqual(batch);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('the ledger lets each value in once, however replays are batched and whenever it restarts', () => {
  const sending = fc.record({ ids: fc.uniqueArray(fc.nat(29)), restart: fc.boolean() });
  fc.assert(
    fc.property(fc.array(sending, { maxLength: 30, size: 'max' }), (sendings) => {
      const saved = new Map<unknown, unknown>();
      const save = (key: unknown, value: unknown) =>
        value === undefined ? saved.delete(key) : saved.set(key, value);
      let ledger = new Ledger(save);
      const applied = new Set<number>();
      sendings.forEach(({ ids, restart }, index) => {
        if (restart) (ledger = new Ledger(save)).restore(saved);
        let done = 0;
        while (applied.has(done)) done++;
        const seqs = ids.map((id) => Math.floor(id / 3));
        const paths = ids.map((id) => childPath(ROOT, id % 3));
        const { fresh } = ledger.admit(label(`${index}`, Math.floor(done / 3)), seqs, paths);
        expect(fresh?.map((at) => ids[at]) ?? ids).toEqual(ids.filter((id) => !applied.has(id)));
        for (const id of ids) applied.add(id);
      });
    }),
    { seed: 1, numRuns: 100 },
  );
});

test('the ledger forgets what is below the floor, and the origins of dead processes', () => {
  const saved = new Map<unknown, unknown>();
  const ledger = new Ledger((key, value) =>
    value === undefined ? saved.delete(key) : saved.set(key, value),
  );
  for (let seq = 0; seq < 1000; seq++)
    ledger.admit(label('first', Math.max(0, seq - 4)), [seq], [ROOT]);
  expect(saved.size).toBe(5 + 1);
  expect(ledger.admit(label('first', 0, 'b'), [0], [ROOT]).fresh).toBeUndefined();
  ledger.admit(label('straggler'), [1000], [ROOT]);
  expect(ledger.admit(label('replay', 0, 'b'), [0], [ROOT]).fresh).toEqual([]);
  vi.setSystemTime(Date.now() + 86_400_000);
  ledger.admit(label('first', 0, 'b'), [1], [ROOT]);
  vi.useRealTimers();
  expect(saved.size).toBe(2);
});

test('a value with no identity is never taken for a repeat', () => {
  const ledger = new Ledger();
  ledger.admit(label('first'), [1], [NO_PATH]);
  expect(ledger.admit(label('second', 5), [1], [NO_PATH]).fresh).toEqual([0]);
});

test.each([
  { each: 1, most: 1000 },
  { each: 5000, most: 16 },
])(
  'a serial bolt of $each ms a value gets at most $most at once, and none times out',
  ({ each, most }) => {
    vi.useFakeTimers();
    const timeout = 150_000;
    const outbox = new Outbox({ sender: 's', epoch: 'a', limit: 1000, timeout, refuse() {} });
    const origin = new Origin('o');
    for (let seq = 0; seq < 1000; seq++) {
      outbox.add(
        { index: 0, stream: 's', route: 0 },
        origin,
        seq,
        ROOT,
        seq,
        new Tree(NOBODY, seq, NO_REPLAY),
      );
    }
    outbox.queue(outbox.seal());
    const line: Shipment[] = [];
    let [confirmed, peak, slowest] = [0, 0, 0];
    while (confirmed < 1000) {
      outbox.send(false, (shipment) => line.push(shipment));
      peak = Math.max(
        peak,
        line.reduce((sum, { trees }) => sum + trees.length, 0),
      );
      const shipment = line.shift()!;
      vi.advanceTimersByTime(each * shipment.trees.length);
      slowest = Math.max(slowest, Date.now() - shipment.sentAt);
      confirmed += shipment.trees.length;
      outbox.confirm(shipment);
    }
    vi.useRealTimers();
    expect(slowest).toBeLessThan(timeout);
    expect(peak).toBeLessThanOrEqual(most);
    expect(peak).toBeGreaterThanOrEqual(most / 4);
  },
);
