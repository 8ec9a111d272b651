import * as rx from 'rxjs';
import { batch, execute, perTask, perTuple, stateful } from 'rxstorm';
import { injectFaults } from 'rxstorm/testing';
import * as logic from './logic.js';

/** One stage of one task, as the operator that a user would write. It logs every attempt. */
export function stageOperator(scenario, journal, bolt, stage, task) {
  const wait = (about) => logic.pick(scenario, `wait ${about}`, stage.wait + 1);
  const begin = (value) => {
    const call = logic.callOf(bolt, stage, value, task);
    const failing =
      logic.isPoison(scenario, stage, call) ||
      journal.attempt(logic.hash(call)) < logic.passingFaults(scenario, stage, call);
    const hanging = failing && logic.hangs(scenario, stage, call);
    const outputs = logic.outputsOf(scenario, bolt, stage, value, call);
    const log = (type, more) => journal.log(type, { call, task, ...more });
    log('start');
    if (scenario.lethal && logic.isPoison(scenario, stage, call)) journal.die();
    if (hanging) log('hang');
    return {
      call,
      failing,
      hanging,
      outputs,
      log,
      wait: wait(call),
      /** Gives the outputs, or throws if this attempt is to fail. */
      finish(more) {
        log(failing ? 'fail' : 'done', more);
        if (failing) throw Object.assign(new Error(`${call} failed`), { code: 'SCRIPTED' });
        return outputs;
      },
    };
  };
  const options = { name: stage.id, concurrency: stage.concurrency };
  return KINDS[stage.kind]({ ...stage, salt: scenario.salt, begin, options });
}

function sleep(ms, signal) {
  return new Promise((resolve) => {
    if (ms === 0) return resolve();
    const timer = setTimeout(resolve, ms);
    signal.addEventListener('abort', () => resolve(clearTimeout(timer)));
  });
}

/** Calls that hang until they have timed out, and then answer in the middle of a later call. */
function latecomers() {
  let waiting = [];
  return {
    hang: (outputs, signal) =>
      new Promise((resolve) => waiting.push({ signal, answer: () => resolve(outputs) })),
    answer() {
      for (const { signal, answer } of waiting) if (signal.aborted) answer();
      waiting = waiting.filter(({ signal }) => !signal.aborted);
    },
  };
}

function settle(tuple, attempt) {
  let outputs;
  try {
    outputs = attempt.finish();
  } catch (error) {
    tuple.fail(error);
    return [];
  }
  const children = outputs.map((output) => tuple.emit(output));
  tuple.ack();
  return children;
}

const settleLater = (begin) => (tuple) => {
  const attempt = begin(tuple.value);
  if (attempt.hanging) return rx.EMPTY;
  return rx.timer(attempt.wait).pipe(rx.mergeMap(() => settle(tuple, attempt)));
};

function batching({ begin, size, wait, id }, asynchronous) {
  const late = latecomers();
  const conclude = (attempts) => {
    const culprit = attempts.find(({ failing }) => failing);
    for (const attempt of attempts) if (culprit && attempt !== culprit) attempt.log('spared');
    return culprit ? culprit.finish() : attempts.flatMap((attempt) => attempt.finish());
  };
  return batch({ size, time: wait * 2, name: id }, (values, { signal }) => {
    late.answer();
    const attempts = values.map(begin);
    if (!asynchronous) return conclude(attempts);
    if (attempts.some(({ hanging }) => hanging)) {
      for (const attempt of attempts) if (!attempt.hanging) attempt.log('spared');
      return late.hang(
        attempts.flatMap(({ outputs }) => outputs),
        signal,
      );
    }
    return sleep(attempts[0].wait, signal).then(() => (signal.aborted ? [] : conclude(attempts)));
  });
}

const KINDS = {
  execute: ({ begin, options }) => execute((value) => begin(value).finish(), options),

  executeAsync({ begin, options }) {
    const late = latecomers();
    return execute(async (value, { signal }) => {
      late.answer();
      const attempt = begin(value);
      if (attempt.hanging) return late.hang(attempt.outputs, signal);
      await sleep(attempt.wait, signal);
      return signal.aborted ? attempt.log('aborted') : attempt.finish();
    }, options);
  },

  // These two emit first and fail afterwards, so the outputs of a failed attempt must be dropped.
  perTuple: ({ begin, options }) =>
    perTuple(
      rx.map(begin),
      rx.mergeMap((attempt) => rx.from(attempt.outputs).pipe(rx.concatWith(ending(attempt)))),
      options,
    ),

  perTupleAsync: ({ begin, options }) =>
    perTuple(
      rx.map(begin),
      rx.mergeMap((attempt) =>
        rx.concat(
          attempt.outputs,
          attempt.hanging ? rx.NEVER : rx.timer(attempt.wait).pipe(rx.ignoreElements()),
          ending(attempt),
        ),
      ),
      options,
    ),

  perTask: ({ begin }) => perTask(rx.mergeMap((value) => begin(value).finish())),

  // The state lists the calls that were applied. Both functions fail after it has been changed.
  stateful({ begin, id }) {
    let attempt;
    return stateful({
      name: id,
      initial: { applied: [] },
      update(state, value) {
        attempt = begin(value);
        state.applied.push(attempt.call);
        if (attempt.failing && logic.hash(attempt.call) % 2 === 0) attempt.finish();
      },
      emit: ({ applied }, _, key) => attempt.finish({ cell: key, applied: applied.length })[0],
    });
  },

  batch: (stage) => batching(stage, false),
  batchAsync: (stage) => batching(stage, true),

  hand: ({ begin }) => rx.mergeMap((tuple) => settle(tuple, begin(tuple.value))),
  handSerial: ({ begin }) => rx.concatMap(settleLater(begin)),
  handParallel: ({ begin }) => rx.mergeMap(settleLater(begin)),

  handAckingLate: ({ begin }) =>
    rx.mergeMap((tuple) => {
      const attempt = begin(tuple.value);
      const children = attempt.finish().map((output) => tuple.emit(output));
      const acking = rx.timer(attempt.wait).pipe(rx.tap(() => tuple.ack()));
      return rx.concat(children, acking.pipe(rx.ignoreElements()));
    }),

  handJoining: ({ begin, wait, size }) =>
    rx.pipe(
      rx.bufferTime(wait + 2, null, size),
      rx.mergeMap((tuples) => {
        const children = tuples.flatMap((tuple) =>
          begin(tuple.value)
            .finish()
            .map((output) => tuple.emit(output, tuples)),
        );
        for (const tuple of tuples) tuple.ack();
        return children;
      }),
    ),

  delay: ({ wait }) => rx.delay(wait),
  bufferTime: ({ wait }) => rx.pipe(rx.bufferTime(wait + 2), rx.mergeAll()),
  bufferCount: ({ size }) => rx.pipe(rx.bufferCount(size), rx.mergeAll()),

  injected: ({ flaky, hangs, wait, concurrency, salt }) =>
    injectFaults({
      seed: salt,
      fail: flaky ? 0.2 : 0,
      hang: hangs ? 0.05 : 0,
      ...(concurrency > 1 ? { reorder: wait } : { delay: [0, wait] }),
    }),
};

function ending(attempt) {
  return rx.defer(() => rx.from(attempt.finish()).pipe(rx.ignoreElements()));
}
