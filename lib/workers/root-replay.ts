import { exhaustMap, filter, interval, takeUntil } from 'rxjs';
import { unlessGone, type Crew } from './crew.ts';

const POLL = 100;

/**
 * Lets the end of input past spouts that replay from the root, once no bolt on any worker is at work.
 * What is still open then is in stock operators, which may be waiting for that very end.
 */
export function watchRootReplay(crew: Crew, settled: () => boolean): void {
  const stuck = async (): Promise<boolean> => {
    const all = await crew.all((call) => call('rootReplay'));
    return settled() && all.some(({ waiting }) => waiting) && !all.some(({ working }) => working);
  };
  const look = async (): Promise<void> => {
    if (!(await stuck())) return;
    await crew.drain();
    if (!(await stuck())) return;
    await crew.all((call) => call('seal'));
    // A failure from before the seal must reach its root while that can still run it again.
    await crew.drain();
    if (await stuck()) await crew.all((call) => call('endRootReplay'));
  };
  interval(POLL)
    .pipe(
      filter(settled),
      exhaustMap(() => look().catch(unlessGone)),
      takeUntil(crew.ended),
    )
    .subscribe();
}
