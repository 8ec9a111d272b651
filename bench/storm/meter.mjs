// Our side of the race's spout. It measures and reports as Race.java does.
import { readFileSync, writeFileSync } from 'node:fs';
import { END, SOURCE, WAIT } from 'rxstorm';

/**
 * Emits the text over and over, at `rate` lines a second or as fast as they are acked. After the
 * warm-up it counts the acks of each round, and once all are in it writes its report.
 */
export function meter({ text, report, warmUp, round, rounds, rate }) {
  const open = ({ wake, lifetime }) => {
    const lines = readFileSync(text, 'utf8').split('\n');
    const rates = [];
    const latencies = [];
    let [startedAt, nextMark, lastMark, ackedAtMark, emitted, acked, firstAck] = Array(7).fill(0);
    if (rate > 0) {
      const timer = setInterval(() => wake(), 1);
      lifetime.add(() => clearInterval(timer));
    }
    const mark = (now) => {
      if (lastMark !== 0) rates.push(((acked - ackedAtMark) * 1000) / (now - lastMark));
      [lastMark, ackedAtMark, nextMark] = [now, acked, now + round];
    };
    return {
      receipt: 0,
      read() {
        if (rates.length === rounds) return END;
        const now = rate > 0 || emitted % 64 === 0 ? performance.now() : 0;
        if (emitted === 0) startedAt = now;
        if (now !== 0 && acked > 0 && now >= nextMark) mark(now);
        if (rate > 0 && emitted > ((now - startedAt) * rate) / 1000) return WAIT;
        if (rate > 0) this.receipt = now;
        return lines[emitted++ % lines.length];
      },
      settle(emittedAt) {
        if (acked++ === 0) nextMark = (firstAck = performance.now()) + warmUp;
        if (rate > 0 && lastMark !== 0) latencies.push(performance.now() - emittedAt);
      },
      close() {
        const p99 = Float64Array.from(latencies).sort()[Math.floor(latencies.length * 0.99)] ?? 0;
        const result = { rates, acked, p99, firstAck, pid: process.pid };
        writeFileSync(report, `${JSON.stringify(result)}\n`);
      },
    };
  };
  return { [SOURCE]: true, name: 'meter', open };
}
