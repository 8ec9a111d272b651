import { bufferCount, from, groupBy, map, mergeMap, reduce, windowTime } from 'rxjs';
import {
  ack,
  countWindow,
  fieldsGrouping,
  join,
  sessionWindow,
  slidingWindow,
  spout,
  tumblingWindow,
} from 'rxstorm';

const KEYS = 1000;

/** Readings from many sensors, ten to the millisecond, in order of time. */
function readings(count, keys = KEYS) {
  const names = Array.from({ length: keys }, (_, index) => `sensor-${index}`);
  let seed = 1;
  return Array.from({ length: count }, (_, index) => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
    return { sensor: names[(seed >>> 8) % keys], time: Math.floor(index / 10), level: seed >>> 28 };
  });
}

const summing = { initial: 0, update: (sum, reading) => sum + reading.level };
const merging = { ...summing, merge: (a, b) => a + b };
const bySensor = (input, windows) => spout(input).pipe(fieldsGrouping('sensor', 4, windows), ack());

const perSensor = (input, operators) =>
  from(input).pipe(
    groupBy((reading) => reading.sensor),
    mergeMap((group) => group.pipe(...operators(group.key))),
  );

/** Every reading is in one window, so the windows add up to the same however they are cut. */
async function totalOf(windows$) {
  let total = 0;
  await windows$.forEach(({ value }) => (total += value));
  return total;
}

/** Times `work`, after a short run that lets the compiler warm up. */
const overReadings =
  (work, count = 3_000_000, keys = KEYS) =>
  async (bench) => {
    await work(readings(50_000, keys));
    const input = readings(bench.size(count), keys);
    return bench.time(input.length, () => work(input));
  };

const ours = (windows, ...size) =>
  overReadings((input) => totalOf(bySensor(input, windows)), ...size);
const theirs = (operators) => overReadings((input) => totalOf(perSensor(input, operators)));

/** Each reading is in `slides` windows. */
const sliding = (slides, aggregate, count) =>
  overReadings(
    async (input) => {
      const size = slides * 10;
      const windows = slidingWindow({ size, slide: 10, timestamp: 'time', ...aggregate });
      return (await totalOf(bySensor(input, windows))) / slides;
    },
    count,
    10,
  );

export default {
  races: {
    count: {
      title: `a sum for each 100 readings of each of ${KEYS} keys`,
      unit: 'values',
      programs: {
        rxstorm: ours(countWindow({ size: 100, ...summing })),
        'RxJS bufferCount': theirs((key) => [
          bufferCount(100),
          map((all) => ({ key, value: all.reduce(summing.update, 0) })),
        ]),
      },
      targets: [{ program: 'rxstorm', against: 'RxJS bufferCount', atLeast: 2 }],
    },
    tumbling: {
      title: `a sum for each tumbling window of each of ${KEYS} keys`,
      unit: 'values',
      programs: {
        'rxstorm, arrival time': ours(tumblingWindow({ size: 100, ...summing })),
        'rxstorm, event time': ours(
          tumblingWindow({ size: 10_000, timestamp: 'time', ...summing }),
        ),
        'rxstorm, object state': ours(
          tumblingWindow({
            size: 10_000,
            timestamp: 'time',
            initial: { count: 0, sum: 0 },
            update(tally, reading) {
              tally.count++;
              tally.sum += reading.level;
            },
            emit: ({ sum }, { key }) => ({ key, value: sum }),
          }),
        ),
        'RxJS windowTime': theirs((key) => [
          windowTime(100),
          mergeMap((window) => window.pipe(reduce(summing.update, 0))),
          map((value) => ({ key, value })),
        ]),
      },
      targets: [
        { program: 'rxstorm, arrival time', against: 'RxJS windowTime', atLeast: 2 },
        { program: 'rxstorm, event time', against: 'RxJS windowTime', atLeast: 2 },
        { program: 'rxstorm, object state', against: 'RxJS windowTime' },
      ],
    },
    sliding: {
      title: 'sliding sums for 10 keys, with 10 values to a key and slide',
      unit: 'values',
      programs: {
        '10 slides, merge': sliding(10, merging, 500_000),
        '1,000 slides, merge': sliding(1000, merging, 500_000),
        '10 slides, no merge': sliding(10, summing, 500_000),
        '1,000 slides, no merge': sliding(1000, summing, 500_000),
      },
      targets: [
        { program: '1,000 slides, merge', against: '10 slides, merge' },
        { program: '1,000 slides, no merge', against: '10 slides, no merge' },
      ],
    },
    sessions: {
      title: 'sessions on event time, for 10,000 keys',
      unit: 'values',
      programs: {
        rxstorm: ours(
          sessionWindow({ gap: 2000, timestamp: 'time', ...merging }),
          1_000_000,
          10_000,
        ),
      },
      targets: [],
    },
    join: {
      title: 'a left join on event time, for 10,000 keys, with about one partner to a value',
      unit: 'values',
      programs: {
        rxstorm: ours(
          join({
            isLeft: (reading) => reading.level % 2 === 0,
            within: 1000,
            type: 'left',
            timestamp: 'time',
            emit: (left, right) => ({ value: left.level + (right?.level ?? 0) }),
          }),
          1_000_000,
          10_000,
        ),
      },
      targets: [],
    },
  },
};
