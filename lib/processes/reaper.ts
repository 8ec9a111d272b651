const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
const duties = new Set<() => void>();

/**
 * Runs `cleanUp` if this process ends, by `process.exit` or by a signal that nothing else handles.
 * Returns the function that calls this off.
 */
export function atProcessEnd(cleanUp: () => void): () => void {
  if (duties.size === 0) {
    process.on('exit', reap);
    for (const signal of SIGNALS) process.prependListener(signal, onSignal);
  }
  duties.add(cleanUp);
  return () => {
    if (!duties.delete(cleanUp) || duties.size > 0) return;
    process.off('exit', reap);
    for (const signal of SIGNALS) process.off(signal, onSignal);
  };
}

function reap(): void {
  for (const cleanUp of duties) cleanUp();
}

/** Steps aside first, so that the signal does what it would have done without this listener. */
function onSignal(signal: NodeJS.Signals): void {
  process.off(signal, onSignal);
  if (process.listenerCount(signal) === 0) {
    reap();
    process.kill(process.pid, signal);
    return;
  }
  process.nextTick(() => {
    if (duties.size > 0 && !process.listeners(signal).includes(onSignal)) {
      process.prependListener(signal, onSignal);
    }
  });
}
