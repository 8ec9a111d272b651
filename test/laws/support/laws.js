// The laws, as checks of a run's journal against the model. Each message starts with its law.
import assert from 'node:assert/strict';
import * as logic from './logic.js';
import { model } from './model.js';

export const rootIn = (call) => /^s\d+:\d+/.exec(call)[0];
export const stageIn = (call) => call.slice(call.lastIndexOf('/') + 1);

export function groupBy(items, nameOf) {
  const groups = new Map();
  for (const item of items) {
    const name = nameOf(item);
    if (!groups.has(name)) groups.set(name, []);
    groups.get(name).push(item);
  }
  return groups;
}

export function assertSame(actual, expected, law) {
  const surplus = new Map();
  for (const item of actual) surplus.set(item, (surplus.get(item) ?? 0) + 1);
  for (const item of expected) surplus.set(item, (surplus.get(item) ?? 0) - 1);
  const wrong = [...surplus].filter(([, count]) => count !== 0).slice(0, 5);
  const list = wrong.map(([item, n]) => `${item} (${Math.abs(n)} too ${n > 0 ? 'many' : 'few'})`);
  assert(wrong.length === 0, `${law}: ${list.join(', ')}`);
}

export function assertIncludes(actual, expected, law) {
  const present = new Set(actual);
  const missing = expected.filter((item) => !present.has(item));
  assert(missing.length === 0, `${law}: ${missing.slice(0, 5).join(', ')}`);
}

/** What a run did, beside what it should have done. */
export class Evidence {
  constructor(scenario, events, outcome) {
    Object.assign(this, { scenario, outcome });
    this.events = events.map((event, at) => ({ ...event, at }));
    this.byType = groupBy(this.events, ({ type }) => type);
    this.stages = new Map(scenario.bolts.flatMap(({ stages }) => stages.map((s) => [s.id, s])));
    // Law 7: a tuple that a hand-written bolt fails after the end of input is a dead letter.
    const done = new Set(this.of('done').map(({ call }) => call));
    const failed = this.of('fail', 'hang').map(({ call }) => call);
    const lost = failed.filter(
      (call) => this.stages.get(stageIn(call)).failsLate && !done.has(call),
    );
    this.expected = model(scenario, { lost: new Set(lost) });
  }

  of(...types) {
    return types.flatMap((type) => this.byType.get(type) ?? []);
  }
}

/** All that holds of a run that ends by itself. */
export function checkFinished(evidence) {
  assert.ifError(evidence.outcome.error);
  const settled = evidence.of('ack', 'nack').map(({ root }) => root);
  assertSame(settled, evidence.expected.roots, 'law 1, each value is acked or failed once');
  checkSafety(evidence);
  checkDeadLetters(evidence);
  checkNoNeedlessWork(evidence);
}

/** All that holds however a run ends. */
export function checkSafety(evidence) {
  checkAcks(evidence);
  checkAtMostOnce(evidence);
  checkState(evidence);
  checkPending(evidence);
  checkRouting(evidence);
  checkOrder(evidence);
  checkOverlap(evidence);
  checkReleased(evidence);
}

/** Law 1: a value is settled once, after all that its tree had to do. */
export function checkAcks(evidence) {
  const { calls, outputs, dead } = evidence.expected;
  const settled = new Map();
  for (const event of evidence.of('ack', 'nack')) {
    assert(!settled.has(event.root), `law 1, ${event.root} was settled twice`);
    settled.set(event.root, event);
  }
  const before = (type, nameOf) =>
    evidence
      .of(type)
      .map((event) => [nameOf(event), event.at])
      .filter(([name, at]) => at < settled.get(rootIn(name))?.at)
      .map(([name]) => name);
  const owed = (names) => names.filter((name) => settled.has(rootIn(name)));
  const law = 'law 1, a tree was settled without';
  const ids = (values) => owed(values.map(({ id }) => id));
  assertIncludes(
    before('done', ({ call }) => call),
    owed([...calls.keys()]),
    `${law} the calls`,
  );
  assertIncludes(
    before('out', ({ id }) => id),
    ids(outputs),
    `${law} the outputs`,
  );
  const letters = ids(dead.map(({ value }) => value));
  assertIncludes(
    before('dead', ({ input }) => input),
    letters,
    `${law} the dead letters`,
  );
  for (const { value } of dead) {
    assert(settled.get(value.root)?.type !== 'ack', `law 1, ${value.root} failed, and was acked`);
  }
}

/** Law 3: no call succeeds twice, and no output of a failed or timed-out attempt gets out. */
function checkAtMostOnce(evidence) {
  const { calls, outputs } = evidence.expected;
  const check = (actual, expected, what) => {
    assertSame(actual, new Set(actual), `law 3, repeated ${what}`);
    assertIncludes(expected, actual, `law 3, ${what} that should not be`);
  };
  check(
    evidence.of('done').map(({ call }) => call),
    calls.keys(),
    'calls',
  );
  check(
    evidence.of('out').map(({ id }) => id),
    outputs.map(({ id }) => id),
    'outputs',
  );
}

/** Law 2: exactly the bad tuples are dead letters, after all their retries, and fail their own trees. */
function checkDeadLetters(evidence) {
  const { scenario, expected, outcome } = evidence;
  const letters = evidence.of('dead');
  const named = (input, bolt) => (outcome.metrics ? `${input} in ${bolt}` : input);
  assertSame(
    letters.map(({ input, bolt }) => named(input, bolt)),
    expected.dead.map(({ value, bolt }) => named(value.id, bolt.id)),
    'law 2, dead letters',
  );
  const attempts = groupBy(evidence.of('start'), ({ call }) => call);
  for (const { call, stage, bolt, value, shared } of expected.dead) {
    const code = logic.hangs(scenario, stage, call) ? 'TIMEOUT' : 'SCRIPTED';
    const byHand = logic.BY_HAND.includes(stage.kind);
    const letter = letters.find(
      (each) =>
        each.input === value.id &&
        each.code === code &&
        (outcome.metrics ? each.bolt === bolt.id : byHand || each.bolt === stage.id),
    );
    assert(letter, `law 6, no dead letter names the bolt of ${call} and the error ${code}`);
    assertIncludes(letter.roots, [value.root], `law 2, the dead letter of ${call} lacks its root`);
    if (!shared) assertSame(letter.roots, [value.root], `law 2, the roots of ${call}`);
    if (stage.failsLate) continue;
    assert.equal(letter.attempts, scenario.retries + 1, `law 2, the attempts reported for ${call}`);
    if (logic.isBatch(stage)) continue;
    assert.equal(attempts.get(call).length, scenario.retries + 1, `law 2, the attempts at ${call}`);
  }
  const failed = evidence.of('nack').map(({ root }) => root);
  assertSame(failed, new Set(letters.flatMap(({ roots }) => roots)), 'law 2, failed trees');
}

/** Law 3: a key's state holds each applied value once, and nothing of a failed attempt. */
function checkState(evidence) {
  const { scenario, expected } = evidence;
  const sizes = new Map();
  for (const { call, task, cell, applied } of evidence.of('done')) {
    if (applied === undefined) continue;
    const facts = expected.calls.get(call);
    const key = keepsKey(facts) ? logic.keyOf(scenario, facts.value) : undefined;
    assert.deepEqual(cell, key, `law 3, ${call} was applied to the state of another key`);
    const name = JSON.stringify([facts.stage.id, task, cell]);
    sizes.set(name, (sizes.get(name) ?? 0) + 1);
    assert.equal(applied, sizes.get(name), `law 3, the values in the state after ${call}`);
  }
}

/** Law 4: a source that can be pulled is never more than `maxPending` ahead of its acks. */
function checkPending({ scenario, events }) {
  const open = new Map();
  for (const { type, root } of events) {
    if (!['read', 'ack', 'nack'].includes(type)) continue;
    const [id, index] = root.split(':');
    const { tasks, maxPending } = scenario.spouts.find((spout) => spout.id === id);
    const task = `${id} ${index % tasks}`;
    open.set(task, (open.get(task) ?? 0) + (type === 'read' ? 1 : -1));
    assert(open.get(task) <= maxPending, `law 4, ${root} was read with ${maxPending} trees open`);
  }
}

/** Law 8: every sender, wherever it runs, sends a value or a key to the same tasks. */
function checkRouting(evidence) {
  const owners = new Map();
  for (const { call, task } of evidence.of('done')) {
    const { bolt, value, task: due = task } = evidence.expected.calls.get(call);
    assert.equal(task, due, `law 8, the task of ${call}`);
    const { grouping } = logic.edgeOf(bolt, value);
    if (!logic.KEYED.includes(grouping)) continue;
    const name = `key ${value.key} of ${bolt.id} under ${grouping}`;
    owners.set(name, (owners.get(name) ?? new Set()).add(task));
    assert(owners.get(name).size <= (grouping === 'fields' ? 1 : 2), `law 8, ${name} is scattered`);
  }
}

const earlierStages = ({ bolt, stage }) => bolt.stages.slice(0, bolt.stages.indexOf(stage));

/** A batch's outputs belong to no key. */
export function keepsKey(facts) {
  const keyed = logic.KEYED.includes(logic.edgeOf(facts.bolt, facts.value).grouping);
  return keyed && !earlierStages(facts).some(logic.isBatch);
}

/** A hand-written bolt that works on many tuples at once decides their order itself. */
export function keepsOrder(facts) {
  const ownOrder = ({ kind, failsLate }) => kind === 'handParallel' || failsLate;
  return keepsKey(facts) && ![...earlierStages(facts), facts.stage].some(ownOrder);
}

/** Law 5: a key's values pass each stage in the order in which one upstream task emitted them. */
function checkOrder(evidence) {
  const { scenario, expected } = evidence;
  const done = new Map(evidence.of('done').map((event) => [event.call, event]));
  const emission = ({ origin, from }) => {
    const spout = scenario.spouts.find(({ id }) => id === from);
    const index = Number(/\d+$/.exec(origin)[0]);
    if (spout) return { sender: index % spout.tasks, rank: index };
    const { task, at } = done.get(origin.replace(/-\d+$/, ''));
    return { sender: task, rank: at * 10 + index };
  };
  const latest = new Map();
  for (const { call, task } of done.values()) {
    const facts = expected.calls.get(call);
    if (!keepsOrder(facts)) continue;
    const { sender, rank } = emission(facts.value);
    const lane = [facts.stage.id, task, facts.value.from, sender, facts.value.key].join(' ');
    const last = latest.get(lane);
    const inOrder = !last || last.rank < rank || (last.rank === rank && last.call < call);
    assert(inOrder, `law 5, ${last?.call} overtook ${call}`);
    latest.set(lane, { rank, call });
  }
}

/** Law 5: calls for one key never overlap, and a task has no more under way than `concurrency`. */
function checkOverlap({ events, expected }) {
  const running = new Map();
  for (const { type, call, task } of events) {
    const facts = expected.calls.get(call);
    if (!facts || !['executeAsync', 'perTupleAsync'].includes(facts.stage.kind)) continue;
    const { stage, value } = facts;
    const name = `${stage.id} ${task}`;
    const others = (running.get(name) ?? []).filter((other) => other !== facts);
    running.set(name, type === 'start' ? [...others, facts] : others);
    if (type !== 'start') continue;
    assert(others.length < stage.concurrency, `law 5, ${call} began with no free slot`);
    const rival = others.find((other) => keepsKey(other) && other.value.key === value.key);
    assert(!rival || !keepsKey(facts), `law 5, ${call} began during ${rival?.call}`);
  }
}

/** Law 6: nothing times out, or runs again, unless a fault struck it. */
function checkNoNeedlessWork(evidence) {
  const { outcome, stages } = evidence;
  const alone = ({ call }) => !logic.isBatch(stages.get(stageIn(call)));
  const calls = (...types) =>
    evidence
      .of(...types)
      .filter(alone)
      .map(({ call }) => call);
  assertSame(calls('start'), calls('done', 'fail', 'hang'), 'law 6, attempts that were cut short');
  if (!outcome.metrics || [...stages.values()].some((s) => s.kind === 'injected' && s.flaky))
    return;
  const timedOut = outcome.metrics.components.reduce((sum, each) => sum + each.timedOut, 0);
  const hung = evidence.of('hang').length;
  assert(timedOut <= hung, `law 6, ${timedOut} tuples timed out, and only ${hung} hung`);
}

/** Law 7: every iterator, task and timer is released, and no call begins after the end. */
export function checkReleased(evidence) {
  const what = (type) => evidence.of(type).map((event) => event.what);
  assertSame(what('close'), what('open'), 'law 7, clean-up');
  assert.equal(evidence.outcome.timers ?? 0, 0, 'law 7, timers are left');
  assert.equal(evidence.outcome.threads ?? 0, 0, 'law 7, threads are left');
  const end = evidence.of('end').at(-1).at;
  const late = evidence.of('start', 'read').find(({ at }) => at > end);
  assert(!late, `law 7, ${late?.call ?? late?.root} began after the end`);
}
